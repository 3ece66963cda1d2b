"""Reads a program's command line as getopt_long would, knowing only the options that matter."""

Options = list[tuple[str, str]]
OPERAND = ""  # the name under which a word that is no option is listed


def parse(arguments: list[str], with_value: str, long_names: dict[str, str]) -> Options:
    """`with_value` has the short options that take a value, and `long_names` the long names of such options."""
    found: Options = []
    words = iter(arguments)
    for word in words:
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            short = next((short for long, short in long_names.items() if name and long.startswith(name)), None)
            found.append((short, value if equals else next(words, "")) if short else (name, value))
        elif word.startswith("-"):
            for at, letter in enumerate(word[1:], start=2):
                if letter in with_value:
                    found.append((letter, word[at:] or next(words, "")))
                    break
                found.append((letter, ""))
        else:
            found.append((OPERAND, word))
    return found

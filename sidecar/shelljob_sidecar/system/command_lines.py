"""Reads the command lines of other programs: whether the program is a shell, and which options it was given."""

import os

Options = list[tuple[str, str]]  # each option's name and value, in order
OPERAND = ""  # the name under which a word that is no option is listed

_SHELLS = frozenset({"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh"})


def names_a_shell(words: list[str]) -> bool:
    """Returns whether the command line starts a shell, be it directly, as a login shell, or through BusyBox."""
    names = [os.path.basename(word).lstrip("-") for word in words[:2]]
    return next((name for name in names if name != "busybox"), "") in _SHELLS


def parse(arguments: list[str], with_value: str, long_names: dict[str, str]) -> Options:
    """Splits a program's arguments into options and operands.

    `with_value` has the letters of the short options that take a value. `long_names` maps the long names of such
    options to their letters, under which they are listed. Any other option is taken to have no separate value. As with
    getopt_long, short options may be joined and long names shortened. Unlike there, `--` does not end the options.
    """
    found: Options = []
    words = iter(arguments)
    for word in words:
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            short = next((short for long, short in long_names.items() if name and long.startswith(name)), None)
            if short:
                found.append((short, value if equals else next(words, "")))
            else:
                found.append((name, value))
        elif word.startswith("-"):
            for at, letter in enumerate(word[1:], start=2):
                if letter in with_value:
                    found.append((letter, word[at:] or next(words, "")))
                    break
                found.append((letter, ""))
        else:
            found.append((OPERAND, word))
    return found

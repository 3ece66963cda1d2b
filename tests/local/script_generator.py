"""Scripts made of ordinary parts, the same for the same seed.

Each part writes to the file `ledger` what it has done, so that a test can tell afterwards what was owed. What was good
before the script began lies in files named `good-*` and in folders named `data-*`.
"""

import os
import random
import shutil

from tests.local import real_programs

WORKER = """#!/bin/sh
# A program with a clean-up. A second signal would end it, or its sleep.
trap 'trap - TERM; sleep 0.04 && echo "cleaned $1" >&2 && echo "cleaned $1" >> ledger; exit 1' TERM
echo "armed $1" >> ledger
if [ -e "hold-$1" ]; then sleep 999; fi
echo "output $1"
echo "error $1" >&2
echo "over $1" >> ledger
"""
LAST_ROW = b"last\n"
# How scripts set their clean-up, and whether that leaves them with a trap of their own on the signal.
TRAP_IDIOMS = [
    ("", False),
    ("trap finish EXIT", False),
    ("trap finish EXIT", False),
    ("trap finish 0\ntrap 'exit 130' INT", False),
    ("unused() { trap 'exit 1' TERM; }\ntrap finish EXIT", False),
    ("trap finish EXIT INT TERM", True),
    ("trap 'finish; exit' 0 1 2 15", True),
    ("trap finish EXIT\ntrap 'exit 143' TERM", True),
    ("trap finish EXIT\ntrap 'trap - EXIT; false || finish; exit 1' HUP INT TERM", True),
]


class Script:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self.shell = ("bash", "dash", "busybox sh")[seed % 3]
        program, *argument = self.shell.split()
        self._interpreter = [shutil.which(program), *argument]
        # Dash has no `>(...)`. BusyBox by itself fails to open a named pipe if one of its children ends meanwhile.
        self._ways_to_feed = ["fifo"] * (program != "busybox") + ["substitution"] * 2 * (program != "dash")
        self._count = 0
        self.files = {"worker": WORKER, **real_programs.FILES}
        self.good = {}  # files that no stop may remove or spoil, with what each holds at first
        self.needs = set()  # "restic" for a repository, "sshd" for a server
        self.workers = []
        self.unlogged = set()  # parts whose errors the script itself keeps out of the log
        self.exit_code = self._random.choice([0, 0, 3])
        strict = self.shell == "bash" and self._random.random() < 0.5
        self.plain_command = [*self._interpreter, *(["-eo", "pipefail"] if strict else [])]
        self._idiom = self._pick(*TRAP_IDIOMS)
        parts = [self._part(2), self._part(1), self._in_own_shell(), self._in_own_shell()]
        self._random.shuffle(parts)
        body = self._pick(str, self._logged_for_good)(self._with_usual_traps("\n".join([*parts, self._worker(0)])))
        self.text = f"{'' if strict else self._first_line()}{body}\nexit {self.exit_code}\n"

    def __str__(self):
        called = [f"--- {name}\n{text}" for name, text in self.files.items() if name.startswith("called")]
        return "\n".join([f"--- the script, under {self.shell}", self.text, *called])

    def _pick(self, *choices):
        return self._random.choice(choices)

    def _number(self):
        self._count += 1
        return self._count

    def _first_line(self):
        return f"#!{' '.join(self._interpreter)}\n"

    def _part(self, depth):
        if depth == 0:
            return self._pick(
                self._worker, self._worker, self._wrapped_worker, self._parallel_workers, self._real_program
            )(0)
        return self._pick(
            self._worker,
            self._sequence,
            self._background,
            self._function,
            self._subshell,
            self._subshell,
            self._called_script,
            self._called_script,
            self._log_filter,
            self._log_filter,
            self._captured,
            self._data,
            self._data,
            self._loop,
            self._real_program,
        )(depth - 1)

    def _worker(self, _):
        self.workers.append(self._number())
        return f"./worker {self.workers[-1]}"

    def _wrapped(self, command, *more):
        wrappers = ["timeout 600 {}", f"flock lock-{self._number()} {{}}", "tini -s -- {}", *more]
        if os.geteuid() == 0:
            wrappers += ["su root -c 'exec {}'", "runuser -u root -- {}", "sudo {}"]
        return self._pick(*wrappers).format(command)

    def _wrapped_worker(self, _):
        return self._wrapped(self._worker(0), "dumb-init {}")  # once its child has gone, it signals all the rest

    def _parallel_workers(self, _):
        numbers = [self._worker(0).split()[1] for _ in range(3)]
        return f"echo {' '.join(numbers)} | xargs -n 1 -P 2 ./worker"

    def _real_program(self, _):
        """A worker that has threads, a pool or children."""
        n = self._worker(0).split()[1]
        self.unlogged.add(int(n))
        command, need = self._pick(*real_programs.COMMANDS)
        self.needs.add(need)
        return command.format(n=n)

    def _good(self, name, text="old first\nlast\n"):
        self.good[name] = text
        return name

    def _with_usual_traps(self, body):
        """The clean-up publishes the work if it finds that the script went well."""
        if not (idiom := self._idiom[0]):
            return body
        n = self._number()
        if "/dev/null" in body or "> part" in body:
            self.unlogged.add(n)
        finish = (
            f'home=$PWD\nfinish() {{\nstatus=$?; cd "$home"\n'
            f"if [ $status = 0 ]; then mv part-{n} {self._good(f'good-{n}')}; fi\n"
            f'sleep 0.02; echo "cleaned {n}" >&2; echo "cleaned {n}" >> ledger\n}}'
        )
        work = f"echo armed {n} >> ledger\n{body}\necho last >> part-{n}\necho over {n} >> ledger"
        return f"{finish}\necho first > part-{n}\n{idiom}\n{work}"

    def _in_own_shell(self):
        """Parts that are safe only in the script's own shell: a called script keeps its shell's behaviour."""
        choices = [self._cut_name, self._cut_name, self._dump_and_publish, self._real_program]
        if self.shell == "bash":
            choices += [self._subshell_that_publishes, *[self._cut_value] * 2 * (not self._idiom[1])]
        return self._pick(*choices)(1)

    def _value(self, text, depth):
        first = self._count
        work = self._part(depth)
        self.unlogged.update(range(first + 1, self._count + 1))
        # In BusyBox a subshell's EXIT trap would print past a plain redirection, into the value.
        away = "| cat >&2" if self.shell == "busybox sh" else ">&2"
        return f"$({{ {work}\n}} {away}; echo {text})"

    def _cut_name(self, depth):
        """Cut short, the name would be that of the whole folder."""
        n = self._number()
        self._good(f"data-{n}/keep")
        self.files[f"data-{n}/old/file"] = ""
        value = self._value("old", depth)
        return self._pick(
            f'rm -r "data-{n}/{value}"',
            f'(cd "data-{n}/{value}" && rm -r ./*)',
            f'cd "data-{n}/{value}" && {{ rm -r ./*; cd ../..; }}',
            f'for name in "{value}"; do rm -r "data-{n}/$name"; done',
            f'name={value}\nrm -r "data-{n}/$name"',
            f'echo new > "data-{n}/keep{value}"',
        )

    def _cut_value(self, depth):
        """No mark at the end of the value can make these safe."""
        n = self._number()
        if self._pick(True, False):
            return f'echo "$(echo first){self._value("last", depth)}" > {self._good(f"good-{n}")}'
        self._good(f"data-{n}/keep")
        return f'find data-{n} -type f ! -name "{self._value("keep", depth)}" -delete'

    def _rows(self, depth):
        return f"{self._pick(str, self._define)('echo first')}\n{{ {self._part(depth)}\n}} >&2\necho last"

    def _dump_and_publish(self, depth):
        n = self._number()
        dump = self._pick("({})", "({}) & wait $!").format(f"{{ {self._rows(depth)}\n}} > part-{n}")
        return f"{dump}\nmv part-{n} {self._good(f'good-{n}')}"

    def _subshell_that_publishes(self, depth):
        n = self._number()
        publish = f"trap 'if [ $? = 0 ]; then mv part-{n} {self._good(f'good-{n}')}; fi' EXIT"
        work = f"{publish}\n{{ {self._rows(depth)}\n}} > part-{n}"
        return self._pick(f"(\n{work}\n)", f"{self._define(work)} 2>&1 | {self._filter()}")

    def _compound(self, body):
        return self._pick(
            "{{ {}\n}}", "for once in 1; do {}\ndone", "if true; then {}\nfi", "case x in x) {}\n;; esac", "(\n{}\n)"
        ).format(body)

    def _sequence(self, depth):
        return f"{self._part(depth)}\n{self._part(depth)}"

    def _background(self, depth):
        pid = f"pid{self._number()}"
        return f"{{ {self._part(depth)}\n}} & {pid}=$!\n{self._part(depth)}\nwait ${pid}"

    def _define(self, body):
        name = f"f{self._number()}"
        return f"{name}() {{\n{body}\n}}\n{name}"

    def _function(self, depth):
        first = self._count
        call = self._define(self._part(depth))
        redirection = self._pick("", " > /dev/null", " >&2", " 2> /dev/null", " > /dev/null 2>&1")
        if "null" in redirection:
            self.unlogged.update(range(first + 1, self._count + 1))
        return call + redirection

    def _loop(self, depth):
        loop = f"while read -r item; do\n{self._part(depth)}\ndone"
        # In a pipeline inside a piped loop, bash itself skips the EXIT trap of a function whose TERM trap exits.
        return f"{loop} <<< one" if self.shell == "bash" else f"echo one | {loop}"

    def _with_trap(self, body):
        n = self._number()
        if "/dev/null" in body:  # a trap runs under the redirections of the function that it interrupts
            self.unlogged.add(n)
        clean_up = f'sleep 0.02; echo cleaning; echo "cleaned {n}" >&2; echo "cleaned {n}" >> ledger'
        # Only bash runs an EXIT trap when a signal ends it.
        on_signal = "" if self.shell == "bash" and self._pick(True, False) else "trap 'exit 143' TERM\n"
        return f"trap '{clean_up}' EXIT\n{on_signal}echo armed {n} >> ledger\n{body}\necho over {n} >> ledger"

    def _subshell(self, depth):
        return f"(\n{self._with_trap(self._part(depth))}\n)"

    def _called_script(self, depth):
        name = f"called-{self._number()}"
        body = self._pick(str, self._with_trap, self._logged_with_trap)(self._part(depth))
        self.files[name] = f"{self._first_line()}{body}\n"
        return self._pick(str, self._wrapped)(f"./{name}")

    def _filter(self):
        return self._pick(
            "sed 's/^/[job] /'",
            f"tee log-{self._number()}",
            "cat | cat",
            'while IFS= read -r line; do echo "> $line"; done',
        )

    def _log_filter(self, depth):
        return f"{self._define(self._with_trap(self._part(depth)))} 2>&1 | {self._filter()}"

    def _logged_for_good(self, body):
        if self._pick(*self._ways_to_feed) == "fifo":
            fifo = f"fifo-{self._number()}"
            return f"mkfifo {fifo}\n{{ {self._filter()}; }} < {fifo} &\nexec > {fifo} 2>&1\n{body}"
        return f"exec > >({self._filter()}){self._pick('', ' 2>&1')}\n{body}"

    def _logged_with_trap(self, body):
        return self._logged_for_good(self._with_trap(body))

    def _captured(self, depth):
        first = self._count
        body = self._with_trap(self._part(depth))
        self.unlogged.update(range(first + 1, self._count + 1))
        return f'text=$({{ {body}\n}} 2>&1)\necho "$text"'

    def _data(self, depth):
        """A producer, and a consumer that makes a file whose very name says that it is whole."""
        n = self._number()
        rows = self._rows(depth)
        commit = f"cat > part-{n} && mv part-{n} final-{n}"
        consumer = self._pick(
            f"{{ {commit}; }}",
            f"gzip -n > archive-{n}.gz",
            f"tee copy-{n} | {{ {commit}; }}",
            f"timeout 600 sh -c '{commit}'",
            f"(trap 'exit 143' TERM; {commit})",
        )
        form = self._pick("pipeline", "pipeline with a trap", *self._ways_to_feed)
        if form == "fifo":
            call = self._pick(self._define, self._compound)(rows)
            return f"mkfifo fifo-{n}\n{{ {consumer}; }} < fifo-{n} & pid{n}=$!\n{call} > fifo-{n}\nwait $pid{n}"
        if form == "substitution":  # BusyBox by itself leaves a compound command's `>(...)` in place after it
            return f"{self._pick(self._define, *[self._compound] * (self.shell == 'bash'))(rows)} > >({consumer})"
        if form == "pipeline":
            return f"{self._pick(self._define, self._compound)(rows)} | {consumer}"
        return f"(\n{self._with_trap(rows)}\n) | {consumer}"

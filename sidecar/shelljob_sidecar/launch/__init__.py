"""How a script, hook or command is started: its files, its environment, its interpreter and its shell's traps.

Start with `scripts`, which starts a script by name. `workspace` has the variables and the state folder, `script_text`
repairs a script's text, and `spawn` starts the process. `shells` chooses the interpreter and what a shell runs first:
`stop_traps` and the ERR trap of `failing_line`, as far as `script_analysis` finds them safe.
"""

"""Wrappers around Linux's signals, processes and files.

- `event_loop`: the supervisor's sleep, the signals that ask it to stop, and inotify. Start here.
- `reaper`: the exit codes of the supervisor's children, and the final SIGKILL.
- `process_tree`: lists, freezes and resumes all descendants together. `stopping` decides which signals they get.
- `procfs`: inspects one process: its descriptors, its signal masks and its state.
- `process_stats`: reads the names, times and states of a whole tree quickly, for `looking`.
- `command_lines`: the names that count as shells, and the parsing of another program's options.
- `safe_files`: reads and writes that survive a full disk.
- `log`: the supervisor's own "shelljob:" lines. The script's lines go through `output/relay`.

`process_tree` and `procfs` need psutil, which is slow to import, so nothing imports them at the supervisor's start.
"""

"""Wrappers around Linux's signals, processes and files.

Start with `event_loop`, in which the supervisor sleeps, and `reaper`, which collects its children. `process_tree` lists
and freezes the descendants, `procfs` inspects one process, and `command_lines` reads its arguments. `safe_files` reads
and writes files, and `log` writes the supervisor's own lines.

`process_tree` and `procfs` need psutil, which is slow to import, so nothing imports them at the supervisor's start.
"""

"""How a script is stopped: noticing an interrupt, signalling each process at the right time, and killing the rest.

Start with `stop`, which runs one stop, and `signalling`, which decides who gets a signal and when. `interrupt_monitor`
notices that a stop is needed. The rules that `signalling` uses look at a `pipe_graph`:

- `program_signals`, `database_clients`, `shell_signals`: which signal a process gets
- `log_readers`, `delayed_processes`, `leftovers`: which processes get their signal later
- `pipe_keeper`: which pipes stay open meanwhile

Only `stop` and `interrupt_monitor` are imported at the supervisor's start, because the rest needs psutil.
"""

"""How a script is stopped: noticing an interrupt, signalling each process at the right time, and killing the rest.

An interrupt is a request to stop a script early, with its cause, such as a cancel or a timeout. A stop is the work of
ending the processes of a script or hook. A stop is also needed with no interrupt, as when a script has ended by itself
and left processes running, or a hook has timed out.

- `stop`: the steps of one stop: interrupt file, interrupt handler, grace period, kill script, SIGKILL. Start here.
- `interrupt_monitor`: notices an interrupt, in the operator's control, a signal or a missing heartbeat.
- `signalling`: sends the signals, and decides when a delayed signal is due. It applies the rules below.

Which signal a process gets:

- `program_signals`: the table of programs with a rule of their own, such as `sudo`, `ssh -N` and `restic`.
- `database_clients`: when psql and mysql get INT.
- `shell_signals`: the signals for the script's own shell. The traps that receive them are in `launch/stop_traps`.

Which processes get their signal later:

- `log_readers`: the filters of the script's log, and `tee`.
- `delayed_processes`: programs that are marked `Last`, and the workers of a process pool.
- `leftovers`: the processes that still work on the script's output after the script has ended by itself.

Pipes:

- `pipe_graph`: only observes which processes are joined by pipes.
- `pipe_keeper`: holds pipes open, so that no writer dies of SIGPIPE and no reader takes partial data for the whole.

Only `stop` and `interrupt_monitor` are imported at the supervisor's start, because the rest needs psutil.
"""

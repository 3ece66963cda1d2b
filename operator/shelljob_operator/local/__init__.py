"""Runs a job as processes on this machine, with no cluster, for `shelljob run --local`.

Start with `driver`, which applies the decisions that the operator uses too. `supervisor_process` takes the place of a
pod, `environment` and `variable_references` build the job's variables and command, and `signal_relay` passes on
Ctrl-C and other signals.
"""

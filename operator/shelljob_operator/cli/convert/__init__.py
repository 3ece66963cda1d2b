"""The command `shelljob convert`, which turns Jobs and CronJobs into ShellJob's own kinds.

`command` defines the options, `sources` reads the documents, and `stream` converts them all and prints the result
with `yaml_writer`. Start at `workloads`, which converts one Job or CronJob, after `originals` has checked it. It leaves
the parts to `programs`, `pods`, `references`, `retries`, `cron_lines` and `helm_hooks`. All of these share
`conversion`, which holds the user's choices and collects the notes.
"""

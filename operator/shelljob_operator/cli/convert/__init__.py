"""The command `shelljob convert`, which turns Jobs and CronJobs into ShellJob's own kinds. Start at `workloads`.

- `command` defines the options, and `sources` reads the documents.
- `all_documents` goes through the documents, and prints the results with `yaml_writer`.
- `workloads` converts one Job or CronJob, which the models in `originals` have checked.
- `programs`, `pods`, `references`, `retries`, `cron_lines` and `helm_hooks` each convert one part of it.
- `conversion` holds the user's choices and collects the notes, for all of these.
"""

"""The command `shelljob convert`, which turns Jobs and CronJobs into ShellJob's own kinds. Start at `workloads`.

- `command` defines the options, and `sources` and `kustomizations` read the files.
- `all_documents` goes through the documents, and words the notes and refusals with `remarks`.
- `workloads` converts one Job or CronJob, which the models in `originals` have checked.
- `metadata`, `programs`, `pods`, `references`, `retries`, `completions`, `cron_lines` and `helm_hooks` each convert one
  part of it.
- `conversion` holds the user's choices and collects the notes, for all of these.
- `dependents` finds what will stop working once the originals are gone.
- `stream` joins the output. `yaml_comments` reads an original's comments and quotes, `moved_fields` says where they
  belong in the result, and `yaml_writer` writes the result with `yaml_scalars`.
"""

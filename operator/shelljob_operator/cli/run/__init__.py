"""The command `shelljob run`, which runs a script or a manifest.

- `command`: the options and help text, and the choice among the ways to run. Start here.
- `manifests`: builds and checks the job or task, and applies options such as `--image` to it.
- `local_files`: reads the files of `--with` and `--hooks`, for any run. It has nothing to do with `--local`.
- `locally`: `--local`: its checks and messages. The package `local` runs the processes.
- `on_cluster`: creates the job or applies the task. `cli/watching` then follows it.
- `config_maps`: puts the manifest's ConfigMaps and the hooks on the cluster first.
- `task`: whether an applied ShellTask is run, skipped or tried again. `cli/watching/tasks` finds its jobs.
- `each`: `--each` and `--parallel`: reads the file of items, and makes the job a group.
"""

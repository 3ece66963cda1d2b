"""The `shelljob` command line. Start at `main`.

Each of `run`, `jobs`, `parents` and `convert` holds some click commands, and beside them the work that they do.
The commands share the rest:

- `options`: the click options that several commands take.
- `watching`: follows jobs and tasks on a cluster, with their logs and Ctrl-C.
- `bulk`: applies one action to many objects.
- `session`: the connection to the cluster, and the wording of its errors.
- `parsing`: reads manifests, and the times and assignments given in options.
- `output`: prints messages, objects and tables.

What is shown comes from the package `views`, and most changes are made by the package `actions`.

A module that defines click commands imports their work only when a command runs, so that `--help` is instant. The
short commands, such as `cancel` and `describe`, must not load pydantic, which is why some other imports are late too.
"""

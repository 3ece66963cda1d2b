"""The command `shelljob run`, which runs a script or a manifest. Start at `command`.

`manifests` builds the object to run, with the files that `local_files` reads. `locally` runs it on this machine, and
`on_cluster` on a cluster, after `config_maps` has put its ConfigMaps there. `task` takes over for a
ShellTask. `batch` and `items` serve `--each`.
"""

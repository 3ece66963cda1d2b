"""The commands that look at jobs and act on them.

`commands` defines their options, and each other module does the work of the command that it is named after.
`suspend` and `resume` are in `cancel`, and `unlock` is in `locks`.
"""

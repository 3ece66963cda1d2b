"""The commands for parents, which are schedules, tasks and alerts.

`commands` defines their options, and each other module does the work of the command that it is named after. `enable`
is in `disable`. `describe`, `logs` and `wait` take a parent's name too, but are in the package `jobs`.
"""

"""The commands for parents, which are the objects that make jobs: schedules, tasks and alerts.

- `commands`: the options and help texts of all these commands. Start here.
- `trigger`: asks for a task's run or an alert's test message, and prints or follows it.
- `trigger_schedule`: reads the options of a schedule's run, and prints or follows it. `actions/trigger` builds it.
- `disable`: reads the period of `disable`, and prints its outcome and that of `enable`. `actions/disable` asks for it.
- `history`: which objects `history` lists. `views/history` gathers the rows; `cli/output/history_table` prints them.

`describe`, `logs` and `wait` take a schedule's or task's name too, but are in the package `jobs`.
"""

"""The commands for parents, which are the objects that make jobs: schedules, tasks and alerts.

- `commands`: the options and help texts of all these commands. Start here.
- `trigger`: reads the options of a run, and prints or follows the run. `actions/trigger` builds it.
- `disable`: reads the period of `disable`, and prints its outcome and that of `enable`. `actions/disable` asks for it.
- `history`: which objects `history` lists. `views/history` gathers the rows; `cli/output/history_table` prints them.

`describe`, `logs` and `wait` take a schedule's or task's name too, but are in the package `jobs`.
"""

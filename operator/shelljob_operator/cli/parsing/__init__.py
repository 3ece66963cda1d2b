"""Parses what a person gives the commands.

- `documents`: manifests in YAML or JSON.
- `times`: the dates, times of day and durations in options. `api/values` has the syntax of a duration.
- `assignments`: the NAME=VALUE options `-e` and `--input`.
"""

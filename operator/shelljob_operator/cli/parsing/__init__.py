"""Parses what a person gives the commands: `documents` in YAML or JSON, `times`, and NAME=VALUE `assignments`."""

"""Turns stored objects into the plain records that a person is shown.

A view reads from the cluster and changes nothing. It prints nothing and knows no terminal, so any front end can
format its records.

- `job_description` and `timeline`: one job. Start here.
- `parents`: one schedule or task, and its present jobs.
- `history`: past runs and missed ticks.
- `locks`: each lock's holders and queue.
- `jobs`: single facts about a job, such as its exit code.
- `objects` reads an object by its name, and `watch` keeps it up to date.

The short commands import these modules, so none of them imports pydantic as it loads. They import the client for
type checking only, because the command line prepares the environment before aiohttp is loaded.
"""

"""Makes the changes that a person can ask for, to jobs, schedules, tasks and alerts.

An action takes a client, a namespace and plain values, and returns what happened. It prints nothing and never exits,
so any front end can call it. It raises ActionError if it refuses, `views.objects.InvalidName` for a malformed name,
and ApiError if the API server refuses.

- `cancel`: cancels, suspends and resumes jobs. Start here.
- `rerun`: runs a finished job again, as a new job that `copies` builds.
- `trigger`: starts a run of a schedule or task, or an alert's test message.
- `disable`: disables and enables schedules.
- `unlock`: frees the locks of a dead job.
- `writes`, `requests` and `variables`: how actions write objects, ask the operator for something, and set variables.

Like the views, these modules import neither pydantic nor the client as they load.
"""


class ActionError(Exception):
    """An action cannot be carried out. The message is one line that says why, and what to do instead."""

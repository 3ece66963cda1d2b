"""Makes the changes that a person can ask for, to jobs and to their parents: schedules, tasks and alerts.

An action takes a client, a namespace and plain values, and returns what happened. It prints nothing and never exits,
so any front end can call it. It raises ActionError if it refuses, `views.objects.InvalidName` for a malformed name,
and ApiError if the API server refuses.

An action only writes objects, apart from `pod_exec`. Its options and printed words are in the module of the same name
under `cli` (`locks` for `unlock`, and `shell` for `pod_exec`), and the operator's response to a write is decided in
`core`.

- `cancel`: cancels, suspends and resumes jobs. Start here.
- `rerun`: which finished jobs may run again, and whether as a copy or as a backfill.
- `continuing`: which earlier group the rerun of a group continues, and when it is refused.
- `copies`: what the copy of a job keeps of the original's spec, labels, annotations and inputs.
- `trigger`: builds a schedule's manual runs and backfills, and asks for a task's run or an alert's test message.
- `backfill_range`: the ticks between two days.
- `self_service`: files a ShellRequest in place of a job that the person may not create.
- `debug`: what a debug job keeps of the job or schedule that it is a copy of.
- `pod_exec`: runs the in-pod command through kubectl, and sends a debug pod its heartbeats.
- `disable`: disables and enables schedules.
- `unlock`: frees the locks of a dead job, and refuses if the job may be alive.
- `requests`: sets an annotation that asks the operator for something, and waits for the answer.
- `writes`: the plain create and patch calls, with their field manager and dry run.
- `variables`: puts a person's values into `env` and `args`, with `$` escaped.

Like the views, these modules import neither pydantic nor the client as they load.
"""


class ActionError(Exception):
    """An action cannot be carried out. The message is one line that says why, and what to do instead."""

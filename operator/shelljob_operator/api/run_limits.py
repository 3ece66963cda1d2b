"""The limits on a schedule's runs and chains, which the operator and `shelljob trigger` share.

They stand apart from the models in `schedule` so that the command can read them without importing pydantic.
"""

MOST_WAITING_RUNS = 500  # each is an entry in the schedule's `status.waiting`, and the status must stay small
MOST_REQUESTED_RUNS = 10  # how many runs that ShellRequests have made may wait, and how many may be active
LONGEST_CHAIN = 50  # how many schedules are passed on the way up a chain; it also ends a circle

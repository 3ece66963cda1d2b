"""The limit on a schedule's waiting runs, which the operator enforces and `shelljob trigger` checks beforehand.

It stands apart from the models in `schedule` so that the command can read it without importing pydantic.
"""

MOST_WAITING_RUNS = 500  # each is an entry in the schedule's `status.waiting`, and the status must stay small

"""Validates a manifest with the pydantic models, for comparison with what the API server says of it."""

from pydantic import ValidationError

from shelljob_operator.api.alert_spec import AlertSpec
from shelljob_operator.api.base import validation_message
from shelljob_operator.api.job_spec import JobSpec
from shelljob_operator.api.request import RequestSpec
from shelljob_operator.api.schedule_spec import ScheduleSpec
from shelljob_operator.api.task_spec import TaskSpec

SPECS = {
    "ShellJob": JobSpec,
    "ShellCronJob": ScheduleSpec,
    "ShellTask": TaskSpec,
    "ShellAlert": AlertSpec,
    "ShellRequest": RequestSpec,
}


def model_refusal(body):
    """Returns the message with which the pydantic models refuse a manifest's spec, or None if they accept it."""
    try:
        SPECS[body["kind"]].model_validate(body["spec"])
    except ValidationError as error:
        return validation_message(error, "spec")
    return None

"""The spec of a ShellAlert: the fields that users write, and how its selector matches labels."""

from typing import Literal

from pydantic import Field, StrictInt

from .base import SpecModel
from .job_spec import FIELDS_TO_RUN
from .template_spec import DeliveryTemplate
from .validation.durations import Duration, default_duration
from .validation.field_types import DataKey, Map, ObjectName
from .validation.rules import Rule, cel_count

SelectableEvent = Literal["Failed", "Recovered", "Late", "Missed", "Succeeded"]
_CEL_WAYS_TO_DELIVER = cel_count(
    "has(self.urlsFrom)",
    *(
        f"has(self.jobTemplate) && has(self.jobTemplate.spec) && has(self.jobTemplate.spec.{name})"
        for name in FIELDS_TO_RUN
    ),
)


class SecretKey(SpecModel):
    """A reference to the key of a Secret that holds an alert's URLs."""

    name: ObjectName = Field(description="The name of the Secret, in the alert's namespace.")
    key: DataKey = Field(description="The key of the Secret that holds the URLs.")


class UrlsSource(SpecModel):
    """The `spec.urlsFrom` of an alert: where the URLs that get its messages are kept."""

    secret_key_ref: SecretKey = Field(description="The Secret and key that hold the URLs.")


class Requirement(SpecModel):
    """An entry of `matchExpressions` in a Kubernetes label selector: a test of one label."""

    RULES = (
        Rule(
            "In and NotIn need values, and Exists and DoesNotExist take none",
            "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
            lambda requirement: (requirement.operator in ("In", "NotIn")) == bool(requirement.values),
        ),
    )

    key: str = Field(
        max_length=317, pattern=r"^([-.a-z0-9]+/)?[-._a-zA-Z0-9]+$", description="The name of the label to test."
    )
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(
        description="The test: whether the label's value is among `values`, or whether the label exists."
    )
    values: list[str] = Field(
        default_factory=list, description="The label values to compare with, for `In` and `NotIn`."
    )

    def matches(self, labels: dict[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.operator in ("In", "NotIn") else self.key in labels
        return found == (self.operator in ("In", "Exists"))


class Selector(SpecModel):
    """A Kubernetes label selector, by which an alert chooses the jobs, schedules and tasks that it reports on."""

    match_labels: Map[str] = Field(
        default_factory=dict, description="Labels that must all be present with these values."
    )
    match_expressions: list[Requirement] = Field(
        default_factory=list, max_length=100, description="Tests of labels that must all pass."
    )

    def matches(self, labels: dict[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            requirement.matches(labels) for requirement in self.match_expressions
        )


class AlertSpec(SpecModel):
    """The spec of a ShellAlert: which events of which jobs to report, and where to send the messages."""

    RULES = (
        Rule(
            "set either urlsFrom or a script, scriptFrom or command in jobTemplate.spec, and only one",
            f"{_CEL_WAYS_TO_DELIVER} == 1",
            lambda spec: (spec.urls_from is not None) + spec.job_template.spec.count_of_fields_to_run == 1,
        ),
    )

    urls_from: UrlsSource | None = Field(
        default=None,
        description="Where to send messages: a Secret with Apprise URLs, one on each line, for Slack, Teams, mail, "
        "PagerDuty, JSON webhooks and more.",
    )
    job_template: DeliveryTemplate = Field(
        default_factory=DeliveryTemplate,
        description="Settings for the job that delivers each message. If it has a script, that script replaces "
        "`urlsFrom` and finds the events as JSON in the file `$SHELLJOB_EVENTS`.",
    )
    selector: Selector = Field(
        default_factory=Selector,
        description="Selects the jobs to report on, by their own labels or the labels of their schedule or task. "
        "Default: the whole namespace.",
    )
    events: list[SelectableEvent] = Field(
        default=["Failed", "Recovered", "Late", "Missed"],
        min_length=1,
        description="The kinds of event to report. Add `Succeeded` for a heartbeat.",
    )
    log_lines: StrictInt = Field(
        default=0,
        ge=0,
        le=20,
        description="How many of the last lines of a failed job's log to send. With 0, no text from a script or its "
        "output is sent.",
    )
    min_interval: Duration = Field(
        default=default_duration("1h"),
        description="The least time between two messages about the same problem of one schedule or task. Repeats "
        "within that time are held back, and then sent with their count.",
    )

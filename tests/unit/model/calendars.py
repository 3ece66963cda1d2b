"""A team whose schedules have holidays and parameters. The model's clock starts on Friday, 15 January 2027, at 8:00."""

from shelljob_operator.api.values import time_of
from shelljob_operator.kube import job_builder
from shelljob_operator.kube.resources import CONFIG_MAPS, JOBS, SCHEDULES
from tests.support import config_map
from tests.unit.model.chains import Chains
from tests.unit.model.server import annotation, parcel_of


def listed(policy="Skip"):
    """Returns a `holidays` that reads the list which `Calendars.publish` writes."""
    return {"datesFrom": {"configMapKeyRef": {"name": "holidays", "key": "de"}}, "policy": policy}


class Calendars(Chains):
    def publish(self, text):
        self.server.delete(CONFIG_MAPS, "holidays")
        self.server.create(CONFIG_MAPS, config_map("holidays", data={"de": text}))

    def jump_to(self, day, clock):
        """The clock jumps to just after this time in UTC, on a day of January."""
        self.wait(time_of(f"2027-01-{day}T{clock}:01Z") - self.server.now)
        self.settle()

    def variables(self, prefix, *wanted):
        variables = parcel_of(*self.running(prefix))[0].variables
        return [variables.get(name) for name in wanted]

    def dates(self, prefix):
        return self.variables(prefix, "SHELLJOB_SCHEDULED_DATE", "SHELLJOB_ORIGINAL_DATE")

    def times(self, schedule):
        return [annotation(job, "scheduled-time") for job in self.jobs_of(schedule)]

    def trigger_with(self, schedule, **values):
        body = self.server.find(SCHEDULES, schedule)
        self.add(JOBS, job_builder.build_requested_job(body, "Manual", self.server.now, parameters=values))
        self.settle()

"""The promises, under random orders of user edits, pod events, stale reads, failed writes and crashes."""

import pytest

from tests.unit.model.alerts import Alerts
from tests.unit.model.groups import Groups
from tests.unit.model.jobs import OneJob
from tests.unit.model.locks import TakingTurns
from tests.unit.model.night import Night
from tests.unit.model.schedules import Schedules
from tests.unit.model.search import explore
from tests.unit.model.tasks import Tasks

RUNS = {OneJob: 300, TakingTurns: 250, Schedules: 80, Tasks: 150, Alerts: 80, Groups: 120, Night: 60}


@pytest.mark.parametrize("story", RUNS)
def test_the_promises_hold(story):
    for seed in range(RUNS[story]):
        explore(story, seed)

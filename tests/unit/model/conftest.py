import pytest

from tests.unit.model.team import Team


@pytest.fixture
def team():
    world = Team()
    yield world
    world.leader.die()

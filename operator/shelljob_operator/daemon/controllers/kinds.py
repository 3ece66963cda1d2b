"""Lists the controller of every kind that the operator serves.

The CRDs and the field reference are generated from this list too. It has a file of its own because it imports every
controller.
"""

from .alert import AlertController
from .context import Controller
from .job.controller import JobController
from .request import RequestController
from .schedule import ScheduleController
from .task import TaskController

CONTROLLERS: tuple[type[Controller], ...] = (
    JobController,
    ScheduleController,
    TaskController,
    AlertController,
    RequestController,
)

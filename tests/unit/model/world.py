"""The server, the nodes and a leader together, with the faults that can come between them."""

import re

from shelljob_operator.kube.errors import ApiError
from tests.unit.model.leader import Leader
from tests.unit.model.node import Nodes
from tests.unit.model.server import Server

# What can become of a request: it never arrives; it is applied and its answer is lost; it is applied after the
# client has given up; and the same for a leader that dies.
FAULTS = ("lost", "unanswered", "late", "crash before", "crash after", "crash, then late")
CLIENT_TIMEOUT = 30
SERVER_TIMEOUT = 60


class World:
    def __init__(self):
        self.server = Server()
        self.nodes = Nodes(self.server)
        self.terms = 1
        self.leader = Leader(self.server, "term-1")
        self.late = []  # writes that nobody waits for any more, and that may yet land
        self.traps = []  # (pattern, fault): the next request that matches meets that fault
        self.trace = []
        self.healing = False

    def note(self, text):
        self.trace.append(f"{self.server.now % 100_000:9.3f} {text}")

    def trap(self, pattern, fault):
        self.traps.append((pattern, fault))

    def restart(self, staleness=0):
        self.late += self.leader.die()
        self.terms += 1
        self.note("a new leader")
        self.leader = Leader(self.server, f"term-{self.terms}", staleness)

    def step(self, key, fault=None):
        """That key's request reaches the server, or its answer the controller."""
        turn = self.leader.turns.get(key)
        if not turn or turn.request.served:
            self.leader.resume(key)
            return
        request = turn.request
        if trap := next((trap for trap in self.traps if re.match(trap[0], request.what)), None):
            self.traps.remove(trap)
            fault = trap[1]
        self.note(f"  {key.name}: {request.what}" + (f" [{fault}]" if fault else ""))
        request.served, request.answer = True, ApiError(0, "Unreachable", "no answer in time")
        if not fault:
            request.answer = request.land()
            if isinstance(request.answer, ApiError):
                self.trace[-1] += f" [{request.answer.reason}]"
        elif fault in ("unanswered", "crash after"):
            request.land()
        elif fault.endswith("late") and request.writes:
            self.late.append(request)
        if fault and fault.startswith("crash"):
            self.restart()

    def finish(self, key):
        """One whole reconcile, or the rest of one."""
        self.step(key)
        while key in self.leader.turns:
            self.step(key)

    def work(self):
        """A turn for each key that is due, with the cache as it is."""
        leader = self.leader
        for key in leader.ready():
            if leader is self.leader:
                self.finish(key)

    def catch_up(self, *only):
        """Until there is nothing to do. If resources are given, only their watches deliver."""
        for _ in range(200):
            self.leader.hear(*only)
            if not self.leader.ready():
                return
            self.work()
        raise AssertionError("the operator never comes to rest")

    def land(self, request):
        self.late.remove(request)
        self.note(f"a late write arrives: {request.what}")
        if isinstance(answer := request.land(), ApiError):
            self.trace[-1] += f" [{answer.reason}]"
        elif request.what.startswith("create Pod"):
            self.late_pod(answer)

    def late_pod(self, pod):
        """Is shown each pod whose creation has landed late."""

    def land_all(self):
        for request in list(self.late):
            self.land(request)

    def wait(self, seconds):
        """The clock jumps. What cannot take so long happens first, and a late write as late as it can."""
        until = self.server.now + seconds
        while slow := [key for key, one in self.leader.turns.items() if one.request.sent + CLIENT_TIMEOUT < until]:
            self.step(min(slow))
        for request in sorted(self.late, key=lambda request: request.sent):
            if (last_moment := request.sent + SERVER_TIMEOUT - 0.01) <= until:
                self.server.now = max(self.server.now, last_moment)
                self.land(request)
        self.server.now = max(self.server.now, until)
        self.nodes.keep_deadlines(until)

    def run(self, steps=1, ending="succeeds"):
        """Each pod moves on so many states, and the operator keeps up."""
        self.catch_up()
        for _ in range(steps):
            self.nodes.step(ending)
            self.catch_up()

    def idle(self, seconds):
        """Time passes, and the operator keeps up. No pod moves unless it must."""
        until = self.server.now + seconds
        self.catch_up()
        while self.server.now < until:
            self.wait(min([until, *self.leader.timers.values()]) - self.server.now + 0.001)
            self.catch_up()

    def heal(self, seconds=0):
        """All works from now on, for at least so long and until nothing moves. Only events and timers wake a key."""
        self.note("all is well from now on")
        self.healing = True
        self.traps.clear()
        self.nodes.come_back()
        until = self.server.now + seconds
        for _ in range(400):
            version = len(self.server.history)
            self.run()
            self.server.collect_garbage()
            if version != len(self.server.history) or self.nodes.alive or self.nodes.lingering:
                continue
            if self.server.now >= until and not self.late:
                return
            end = until if self.server.now < until else self.server.now + SERVER_TIMEOUT
            self.wait(min([end, *self.leader.timers.values()]) - self.server.now + 0.001)
        raise AssertionError("the cluster never comes to rest")

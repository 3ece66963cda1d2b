"""Random orders of events. A seed fixes a run, and a run that fails is cut down to the events that matter.

python -m tests.unit.model --help
"""

import random

from shelljob_operator.api.job import ShellJob
from shelljob_operator.kube.resources import JOBS, PODS
from tests.unit.model.node import ENDINGS
from tests.unit.model.promises import JobPromises, status
from tests.unit.model.server import name, uid
from tests.unit.model.world import FAULTS, World

_EVENTS = 40


def event(weight):
    """Marks a method of a story as something that may happen. It is given a source of chance."""

    def mark(method):
        method.weight = weight
        return method

    return mark


class Story(World):
    """The events that any cluster can meet. A subclass adds its objects, its users and its promises."""

    most_staleness = 25

    def __init__(self):
        super().__init__()
        self.promises = JobPromises(self)
        self.deleted_by_hand = set()
        self.server.observers.append(self._let_recorded_pods_start)

    def begin(self, chance):
        raise NotImplementedError

    def end(self):
        self.heal(400)
        self.promises.check_at_rest()

    def wait(self, seconds):
        if seconds >= 20:  # long enough for a pod or a cache that does not move to look dead
            for job in self.server.all(JOBS):
                if status(job).get("outcome") or "deletionTimestamp" in job["metadata"]:
                    self.nodes.ledgers[uid(job)] += ["kept waiting"] * (not self.healing)
        super().wait(seconds)

    def late_pod(self, pod):
        """The manual promises nothing of one that starts before the operator has seen it, but that locks hold."""
        job = self.promises.jobs[self.nodes.job_of[uid(pod)]]
        was_stripped = "report lost" in self.nodes.ledgers[uid(job)]  # so the late one passes for the first
        if self.promises.holder_of(uid(job))["spec"].get("locks") or was_stripped:
            self.nodes.ledgers[uid(job)].append("late pod")
        else:
            self.nodes.held_back.add(uid(pod))

    def _let_recorded_pods_start(self, change):
        if change.resource == JOBS and self.nodes.held_back:
            recorded = ShellJob.load(change.body).status.pod_in_progress
            if recorded and (pod := self.server.find(PODS, recorded)):
                self.nodes.held_back.discard(uid(pod))

    def some(self, chance, resource):
        """One of the objects that are still in play, if there is any."""
        found = [body for body in self.server.all(resource) if "finishTime" not in status(body)]
        return chance.choice(found) if found else None

    def the_operator_works(self, chance, fault_rate):
        """Mostly it keeps up, or few runs would get anywhere."""
        lagging = chance.choice([None, None, None, JOBS, PODS, chance.choice(self.leader.watches).resource])
        for _ in range(chance.choice([0, 3, 8, 20, 200, 200, 200])):
            watches = [watch.resource for watch in self.leader.watches if watch.resource != lagging]
            if chance.random() < 0.3:
                self.leader.hear(chance.choice(watches), at_most=chance.randint(1, 3))
            if not self.leader.ready():
                self.leader.hear(*watches)
            if not (ready := self.leader.ready()):
                return
            self.step(chance.choice(ready), chance.choice(FAULTS) if chance.random() < fault_rate else None)

    @event(12)
    def a_pod_moves_on(self, chance):
        if pods := self.nodes.pods():
            pod, ending = chance.choice(pods), chance.choice(("succeeds", *ENDINGS))
            self.note(f"{name(pod)} moves on, and if it ends it {ending}")
            self.nodes.move(pod, ending)

    @event(8)
    def all_pods_move_on(self, chance):
        ending = chance.choice(("succeeds", *ENDINGS))
        self.note(f"all pods move on twice, and one that ends {ending}")
        self.nodes.step(ending)
        self.nodes.step(ending)

    @event(5)
    def time_passes(self, chance):
        self.note(f"{(seconds := chance.choice([1, 1, 6, 11, 31, 61, 61, 300]))} s pass")
        self.wait(seconds)

    @event(3)
    def a_late_write_lands(self, chance):
        if self.late:
            self.land(chance.choice(self.late))

    @event(2)
    def the_leader_dies(self, chance):
        self.restart(chance.randint(0, self.most_staleness))

    @event(2)
    def garbage_is_collected(self, chance):
        self.note("garbage is collected")
        self.server.collect_garbage()

    @event(1)
    def a_pod_is_deleted(self, chance):
        if pod := self.some(chance, PODS):
            self.note(f"{name(pod)} is deleted")
            self.server.delete(PODS, name(pod))

    @event(1)
    def a_node_is_cut_off(self, chance):
        if pods := self.nodes.pods():
            self.note(f"the node of {name(pod := chance.choice(pods))} is cut off")
            self.nodes.lose_touch(pod)

    @event(1)
    def a_node_is_back_or_deleted(self, chance):
        if (pods := [pod for pod in self.server.all(PODS) if uid(pod) in self.nodes.cut_off]) and chance.random() < 0.5:
            self.note(f"the node of {name(pod := chance.choice(pods))} is deleted")
            self.nodes.delete_node(pod)
        elif self.nodes.cut_off:
            self.note("all nodes are back")
            self.nodes.come_back()

    def edit(self, resource, name, **spec):
        if self.server.find(resource, name):
            self.note(f"{name} gets {spec}")
            self.server.patch(resource, name, {"spec": spec})

    def annotate(self, resource, name, key, value):
        self.note(f"{name} is annotated {key}={value}")
        self.server.patch(resource, name, {"metadata": {"annotations": {f"shelljob.dev/{key}": value}}})

    def add(self, resource, body):
        self.note(f"{body['metadata'].get('name', 'a job')} is created: {body.get('spec', body.get('data'))}")
        return self.server.create(resource, body)

    def delete(self, resource, name, propagation=None):
        self.note(f"{name} is deleted ({propagation or 'Background'})")
        self.deleted_by_hand.add(name)
        self.server.delete(resource, name, propagation=propagation)


def _plot(story, seed):
    """Each seed leaves some kinds of event out, so that the rest come thick."""
    chance = random.Random(seed)
    events = {name: getattr(story, name).weight for name in dir(story) if hasattr(getattr(story, name), "weight")}
    weights = [weight * (weight > 4 or chance.choice([0, 1, 1, 3])) for weight in events.values()]
    fault_rate = chance.choice([0, 0.03, 0.1, 0.25])
    return [(name, chance.random(), fault_rate) for name in chance.choices(list(events), weights, k=_EVENTS)]


def _play(story, seed, plot):
    world = story()
    try:
        world.begin(random.Random(seed))
        for method, event_seed, fault_rate in plot:
            chance = random.Random(event_seed)
            getattr(world, method)(chance)
            world.the_operator_works(chance, fault_rate)
        world.end()
    except Exception as error:
        return world, error
    finally:
        world.leader.die()
    return world, None


def failure_of(story, seed):
    return _play(story, seed, _plot(story, seed))[1]


def explore(story, seed):
    """Returns the world as the run has left it, or raises with the shortest trace that was found."""
    plot = _plot(story, seed)
    world, error = _play(story, seed, plot)
    if not error:
        return world
    for index in [*reversed(range(len(plot)))] * 2:
        for simpler in ([], [(*step[:2], 0) for step in plot[index : index + 1]]):
            shorter = [*plot[:index], *simpler, *plot[index + 1 :]]
            if shorter != plot and (tried := _play(story, seed, shorter))[1] and place_of(tried[1]) == place_of(error):
                plot, (world, error) = shorter, tried
                break
    error.add_note("\n".join([f"{story.__name__}, seed {seed}:", *world.trace]))
    raise error


def place_of(error):
    trace = error.__traceback__
    while trace.tb_next:
        trace = trace.tb_next
    return trace.tb_frame.f_code, trace.tb_lineno

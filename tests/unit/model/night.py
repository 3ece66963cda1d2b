"""A team's night, with every feature at once, and with what goes wrong in one. Nothing may fail in silence."""

import json
import random

from shelljob_operator.api.values import time_of, time_text
from shelljob_operator.kube import job_builder
from shelljob_operator.kube.resources import ALERTS, CONFIG_MAPS, JOBS, SCHEDULES, TASKS
from tests.support import config_map, manifest
from tests.unit.model.groups import GroupPromises, any_for_each, continuing
from tests.unit.model.locks import LockPromises, locks
from tests.unit.model.node import SKIPS
from tests.unit.model.parents import trigger_of
from tests.unit.model.promises import group_uid, is_finished, status
from tests.unit.model.search import Story, event
from tests.unit.model.server import START, annotation, name, parcel_of, uid

CHAIN = ("dump", "report", "mail")  # the first has the clock, and each other follows the one before it
CRON, TICKS = "*/15 8-9 * * *", [START + 900 * number for number in range(1, 8)]
BESIDE = ("export", "join")  # on the same clock: a group, and a run after both that group and the chain's last
LONGEST_SILENCE = 3600 + 3600 + 900  # a wait becomes Late, a repeat is held, and deliveries keep their pace
_BAD_NEWS = ("Failed", "Missed", "Late")
_OF_ONE_RUN = ("TickDropped", "RunReplaced", "RunRefused", "NotBegun", "NodeUnreachable")
_PROXY = {"spec": {"containers": [{"name": "proxy", "image": "proxy"}]}}


def _spelt(chance, name):
    return f"{name}x" if chance.random() < 0.12 else name


def _any_job(chance):
    extras = [
        {"locks": locks(db=1)},
        {"pod": _PROXY},
        {"retry": {"limit": 1, "reclaims": 1, "delay": 0}},
        {"hooks": {"configMap": _spelt(chance, "hooks")}},
        {"after": [{"taskName": _spelt(chance, "migrate")}]},
        {"forEach": any_for_each(chance)},
    ]
    return {"script": "work"} | {key: one[key] for one in extras if chance.random() < 0.3 for key in one}


def _time_of(job):
    return time_of(annotation(job, "scheduled-time"))


def _has_succeeded(job):
    return status(job).get("phase") == "Succeeded"


def _has_done_its_work(job):
    return _has_succeeded(job) and status(job)["reason"] != "Skipped"


def _night_of(job):
    """The last tick at or before the job's scheduled time."""
    return min(_time_of(job) // 900 * 900, TICKS[-1])


class Night(Story):
    def __init__(self):
        super().__init__()
        self.lock_promises = LockPromises(self)
        self.group_promises = GroupPromises(self)
        self.nodes.observers.append(self._check_the_join)
        self.server.create(CONFIG_MAPS, config_map(end="clean up"))
        self.server.create(CONFIG_MAPS, config_map("code", data={"run": "0"}))
        self.add(ALERTS, manifest("alert", kind="ShellAlert", jobTemplate={"spec": {"script": "deliver"}}))
        self.stopped = set()  # the names of the jobs that a person has stopped
        self.deleted_at = {}  # by schedule
        self.chain = self.beside = ()

    def begin(self, chance):
        self.chance, self.chain = random.Random(chance.random()), CHAIN[: chance.randint(1, 3)]
        code = {"configMapKeyRef": {"name": _spelt(chance, "code"), "key": _spelt(chance, "run")}}
        template = {"scriptFrom": code, "locks": chance.choice([[], locks(db=1)])}
        self.add(TASKS, manifest("migrate", kind="ShellTask", jobTemplate={"spec": template}))
        for upstream, schedule in zip((None, *self.chain), self.chain, strict=False):
            spec = {"runAfter": {"cronJobName": _spelt(chance, upstream)}} if upstream else {"schedule": CRON}
            spec["concurrencyPolicy"] = chance.choice(["Forbid", "Replace", "Queue", "Allow"])
            spec |= chance.choice([{}, {}, {"disableAfterFailures": 2}])
            self.add(SCHEDULES, manifest(schedule, kind="ShellCronJob", jobTemplate={"spec": _any_job(chance)}, **spec))
        self.beside = chance.choice([(), BESIDE, BESIDE])
        joined = [{"cronJobName": schedule, "within": "40m"} for schedule in (self.chain[-1], "export")]
        for schedule, part in zip(self.beside, ({"forEach": any_for_each(chance)}, {"after": joined}), strict=False):
            spec = {"schedule": CRON, "concurrencyPolicy": chance.choice(["Forbid", "Replace", "Queue", "Allow"])}
            template = {"spec": _any_job(chance) | part}
            self.add(SCHEDULES, manifest(schedule, kind="ShellCronJob", jobTemplate=template, **spec))
        self.catch_up()

    def _check_the_join(self, pod):
        """A run of `join` starts only after a run of each schedule that it waits for has worked for the same night."""
        job = self.promises.holder_of(self.nodes.job_of[uid(pod)])
        if self.beside and annotation(job, "schedule") == "join" and "script" in parcel_of(pod)[1]:
            for awaited in (self.chain[-1], "export"):
                nights = [_night_of(run) for run in self.jobs_of(awaited) if _has_done_its_work(run)]
                assert _night_of(job) in nights, f"{name(job)} passes without its own night's run of {awaited}"

    def end(self):
        self.traps.clear()
        self.go_on(max(self.server.now, TICKS[-1]) + LONGEST_SILENCE)  # dead nodes stay dead, and nothing is mended
        for schedule in (*self.chain, *self.beside):
            for tick in TICKS:
                assert self._is_accounted_for(schedule, tick), (
                    f"{schedule}'s run for {time_text(tick)} fails in silence"
                )
        for job in self.promises.jobs.values():
            is_a_run = not (annotation(job, "alert") or group_uid(job))
            assert not is_a_run or self._job_is_accounted_for(job), f"{name(job)} fails in silence"
        self._check_the_task()
        self.nodes.come_back()
        self.go_on(self.server.now + LONGEST_SILENCE)
        for schedule in self.server.all(SCHEDULES):
            self._check_the_last_word(schedule)

    def go_on(self, until):
        """The operator keeps up, in long strides. Scripts end as they may, and messages arrive."""
        self.note(f"the operator is well, until {until % 100_000}")
        while self.server.now < until:
            self.catch_up()
            if pods := self.nodes.pods():
                for pod in pods:
                    is_delivery = annotation(self.promises.jobs[self.nodes.job_of[uid(pod)]], "alert")
                    [ending] = self.chance.choices(["succeeds", "fails", SKIPS], [7, 2.5, 0.5])
                    self.nodes.move(pod, "succeeds" if is_delivery else ending)
            else:
                self.wait(300)
                self.server.collect_garbage()

    def told(self):
        """The events of the messages that have arrived, in the order in which they were sent."""
        jobs = [job for job in self.promises.jobs.values() if annotation(job, "alert")]
        arrived = [job for job in jobs if "succeeded" in self.nodes.ledgers[uid(job)]]
        return [one for job in arrived for one in json.loads(job["spec"]["files"]["shelljob-events.json"])["events"]]

    def _about(self, parent):
        return [one for one in self.told() if one.get("parent") == parent or "reason" not in one]

    def jobs_of(self, parent, kind="schedule"):
        return [job for job in self.promises.jobs.values() if annotation(job, kind) == parent]

    def _is_accounted_for(self, schedule, tick):
        """Whether that run has a job, which is judged by itself, or else people know why it has none."""
        if schedule in self.deleted_at or any(_time_of(job) == tick for job in self.jobs_of(schedule)):
            return True
        if self._is_told_of(f"schedule/{schedule}", tick):
            return True
        if schedule in (self.chain[0], *self.beside):
            return False
        upstream = self.chain[self.chain.index(schedule) - 1]
        runs = [job for job in self.jobs_of(upstream) if _time_of(job) == tick]
        if upstream in self.deleted_at:
            return tick <= self.deleted_at[upstream] or bool(runs)
        is_followed = self.server.find(SCHEDULES, schedule)["spec"]["runAfter"]["cronJobName"] == upstream
        return is_followed and not any(map(_has_done_its_work, runs)) and self._is_accounted_for(upstream, tick)

    def _is_told_of(self, parent, tick):
        events = [one for one in self._about(parent) if one["event"] != "Failed"]
        for one in (one for one in events if one["event"] != "Recovered"):
            time, message = time_of(one["time"]), one.get("message", "")
            if one.get("reason", "TickDropped") not in _OF_ONE_RUN:  # it makes no runs, until it has recovered
                if not any(other["event"] == "Recovered" and time < time_of(other["time"]) < tick for other in events):
                    return True
            elif time >= tick and (
                one["count"] > 1 or time_text(tick, "seconds") in message or "earlier one" in message
            ):
                return True
        return False

    def _job_is_accounted_for(self, job):
        schedule, task = annotation(job, "schedule"), annotation(job, "task")
        if _has_succeeded(job) or name(job) in self.stopped or schedule in self.deleted_at:
            return True
        # A create that lands late, after that run's job has been pruned, makes a twin. It must not run.
        is_a_twin = job is not next(one for one in self.promises.jobs.values() if name(one) == name(job))
        # Such a create can also land after its task has changed, and has dropped the run for a later one.
        is_outdated = task and annotation(job, "revision") != status(self.server.find(TASKS, task)).get("revision")
        is_surplus = is_a_twin or (is_outdated and status(job).get("reason") == "Cancelled")
        if status(job).get("reason") == "Superseded" or (is_surplus and "start" not in self.nodes.ledgers[uid(job)]):
            return True
        parent = f"schedule/{schedule}" if schedule else task and f"task/{task}"
        return any(
            one.get("job") == name(job) or (one["count"] > 1 or "reason" not in one)
            for one in self._about(parent)
            if one["event"] in _BAD_NEWS and time_of(one["time"]) >= time_of(job["metadata"]["creationTimestamp"])
        )

    def _check_the_task(self):
        script = self.server.find(CONFIG_MAPS, "code")["data"]["run"]
        has_a_job = any(job["spec"]["script"] == script for job in self.jobs_of("migrate", "task"))
        is_told = any(one["event"] in _BAD_NEWS for one in self._about("task/migrate"))
        assert has_a_job or is_told, "the task never runs, in silence"

    def _check_the_last_word(self, schedule):
        words = [one for one in self._about(f"schedule/{name(schedule)}") if one["event"] != "Late"]
        if not words or "reason" not in words[-1]:  # past twenty, a message only counts
            return
        last, state = words[-1], status(schedule)
        ended = [job for job in self.jobs_of(name(schedule)) if is_finished(job)]
        since = [job for job in ended if time_of(status(job)["finishTime"]) > time_of(last["time"])]
        makes_no_runs = state["reason"] == "Disabled" or any(
            one["type"] == "Stalled" and one["status"] == "True" for one in state["conditions"]
        )
        if last["event"] == "Recovered":
            assert not makes_no_runs, f"{name(schedule)} is said to have recovered, and is {state['reason']}"
            assert all(status(job)["phase"] != "Failed" for job in since), f"{name(schedule)} has failed again"
        elif not makes_no_runs:
            healing = [name(job) for job in since if _has_done_its_work(job) and self._is_of_the_latest_night(job)]
            assert not healing, f"{healing} succeeded, and the last word is {last}"

    def _is_of_the_latest_night(self, job):
        ticks = [tick for tick in TICKS if tick <= time_of(status(job)["finishTime"])]
        return trigger_of(job) != "Backfill" or bool(ticks and _time_of(job) >= ticks[-1])

    def _ask(self, schedule, trigger, time, annotations=()):
        if body := self.server.find(SCHEDULES, schedule):
            job = job_builder.build_requested_job(body, trigger, time)
            job["metadata"]["annotations"].update(annotations)
            self.add(JOBS, job)

    @event(2)
    def a_script_skips(self, chance):
        if pods := [pod for pod in self.nodes.pods() if "alert" not in name(pod)]:
            self.note(f"{name(pod := chance.choice(pods))} moves on, and if it ends it skips")
            self.nodes.move(pod, SKIPS)

    @event(5)
    def a_tick_comes(self, chance):
        self.note("the next quarter of an hour begins")
        self.wait(900 - self.server.now % 900)

    @event(2)
    def a_failed_run_is_rerun(self, chance):
        jobs = [job for job in self.server.all(JOBS) if annotation(job, "schedule")]
        if failed := [job for job in jobs if is_finished(job) and not _has_succeeded(job)]:
            self._ask(annotation(failed[-1], "schedule"), "Backfill", _time_of(failed[-1]), continuing(failed[-1]))

    @event(1)
    def an_older_night_is_made_up(self, chance):
        self._ask(chance.choice((*self.chain, *self.beside)), "Backfill", START - 86400 * chance.randint(1, 3))

    @event(1)
    def a_run_is_made_by_hand(self, chance):
        self._ask(chance.choice((*self.chain, *self.beside)), "Manual", self.server.now + 1)

    @event(1)
    def a_job_is_submitted(self, chance):
        spec, other = _any_job(chance), self.some(chance, JOBS)
        if other and not (annotation(other, "alert") or group_uid(other)) and chance.random() < 0.5:
            spec["after"] = [{"jobName": _spelt(chance, name(other))}]
        self.add(JOBS, manifest(f"job-{len(self.promises.jobs)}", **spec))

    @event(1)
    def a_job_is_cancelled(self, chance):
        if job := self.some(chance, JOBS):
            self.stopped.add(name(job))
            self.edit(JOBS, name(job), cancel=True)

    @event(1)
    def the_task_changes(self, chance):
        self.note("the task's ConfigMap changes")
        self.server.patch(CONFIG_MAPS, "code", {"data": {"run": str(len(self.server.history))}})

    @event(0.3)
    def an_upstream_is_deleted(self, chance):
        if upstreams := [one for one in self.chain[:-1] if one not in self.deleted_at]:
            self.deleted_at[schedule := chance.choice(upstreams)] = self.server.now
            self.delete(SCHEDULES, schedule)

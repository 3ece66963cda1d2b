"""Tests the work queue: one reconcile of a key at a time, retries, fairness, urgency and the rate limit."""

import asyncio
import time

from shelljob_operator.daemon.runtime.queue import Key, WorkQueue


def key(namespace, name):
    return Key("ShellJob", namespace, str(name))


async def until(condition):
    """Waits until the condition holds, and fails after 20 seconds."""
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.001)


def test_a_key_runs_once_at_a_time_and_again_if_it_changed_meanwhile():
    async def scenario():
        log, release = [], asyncio.Event()

        async def work(*_):
            log.append("in")
            await release.wait()
            log.append("out")

        queue = WorkQueue(work)
        queue.open()
        queue.add(key("a", 1))
        await until(lambda: log)
        queue.add(key("a", 1))
        queue.add(key("a", 1))
        release.set()
        await until(lambda: len(log) == 4 and not queue.seconds_without_progress())
        assert log == ["in", "out", "in", "out"]

    asyncio.run(scenario())


def test_neither_a_poisonous_object_nor_a_hanging_namespace_stalls_the_rest():
    async def scenario():
        calls = []

        async def work(work_key, after_failure):
            calls.append((work_key.namespace, after_failure))
            if work_key.namespace == "hanging":
                await asyncio.Event().wait()
            if work_key.namespace == "poison":
                raise KeyError("spec")

        queue = WorkQueue(work)
        queue.open()
        for work_key in [key("poison", 1), *(key("hanging", number) for number in range(100)), key("fine", 1)]:
            queue.add(work_key)
        await until(lambda: ("fine", False) in calls and calls.count(("poison", True)) >= 2)
        assert not await queue.close(0)
        assert queue.seconds_without_progress() > 0

    asyncio.run(scenario())


def test_a_stop_goes_first_namespaces_are_served_in_rotation_and_timers_wake():
    async def scenario():
        order = []

        async def work(work_key, _):
            order.append(work_key)
            return time.time() + 0.01 if work_key == key("b", 0) and order.count(work_key) == 1 else None

        queue = WorkQueue(work, concurrency=1)
        for work_key in [*(key("a", number) for number in range(50)), key("b", 0)]:
            queue.add(work_key)
        queue.add(key("a", 49), urgent=True)
        queue.open()
        await until(lambda: len(order) == 52)
        assert order[0] == key("a", 49)
        assert (order.index(key("b", 0)) <= 2, order.count(key("b", 0))) == (True, 2)

    asyncio.run(scenario())


def test_a_stop_has_room_when_slow_namespaces_fill_every_place():
    async def scenario():
        started = []

        async def work(work_key, _):
            started.append(work_key)
            await asyncio.Event().wait()

        queue = WorkQueue(work)
        queue.open()
        for work_key in (key(namespace, number) for namespace in "abcd" for number in range(20)):
            queue.add(work_key)
        queue.add(key("a", "stop"), urgent=True)
        queue.add(key("other", "stop"), urgent=True)
        await until(lambda: {key("a", "stop"), key("other", "stop")} <= set(started))
        assert len(started) == 34

    asyncio.run(scenario())


def test_a_key_that_always_wants_another_reconcile_is_slowed_down():
    async def scenario():
        times = []

        async def work(*_):
            times.append(time.monotonic())
            return 0.0

        queue = WorkQueue(work)
        queue.open()
        queue.add(key("a", 1))
        await until(lambda: len(times) >= 43)
        assert times[42] - times[0] >= 1.9

    asyncio.run(scenario())

"""What the ledgers of a chaos run show to have gone wrong."""

import json
from collections import Counter

from shelljob_operator.core.job.endings import REPORT_LOST


def attempt_messages(job):
    return " ".join(attempt.get("message", "") for attempt in job["status"]["attempts"])


def broken_by(job, ledger, suspends, expected_reason):
    """`expected_reason` is None for a job that was disturbed."""
    status, retry, messages = job["status"], job["spec"].get("retry", {}), attempt_messages(job)
    words = [line[0] for line in ledger]
    starts = [line[1] for line in ledger if line[0] == "start"]
    told = [line[1] for line in ledger if line[0] == "hook"]
    # A killed kubelet can take a report with it, and no one then knows that the end hook had already run.
    if REPORT_LOST in messages:
        told = told[-1:]
    elif "hook" in words and "start" in words[words.index("hook") :]:
        yield "doubled starts"
    uncounted = retry.get("reclaims", 0) + words.count("transient") + suspends
    if len(starts) > min(1 + retry.get("limit", 0) + uncounted, len(set(starts))):
        yield "doubled starts"
    if "overlap" in words:
        yield "overlaps"
    # A kubelet that is killed while it starts a container takes that container with it.
    went_otherwise = expected_reason not in (None, status["reason"]) and "broke off" not in messages
    last_attempt = words[len(words) - words[::-1].index("start") :] if starts else []
    if (
        (status["phase"] == "Succeeded" and "done" not in last_attempt)
        or went_otherwise
        or any(code != str(status.get("exitCode")) for code in told)
    ):
        yield "wrong results"
    hook = status["hooks"].get("endOfRun", {})
    # Of the causes that the manual allows only this one can arise: nothing is missing or full, and the node answers.
    is_excused = hook.get("result") == "NotRun" and hook.get("tries", 0) >= 2
    if (hook.get("result") == "NotRun" or (starts and "hook" not in last_attempt)) and not is_excused:
        yield "lost end hooks"


def _index_of(item):
    return int(item["metadata"]["labels"]["shelljob.dev/item-index"])


def succeeded_indexes(items):
    return {_index_of(job) for job, ledger in items if job["status"]["phase"] == "Succeeded" and ["done"] in ledger}


def broken_by_group(group, items, done_earlier, texts):
    """`items` has each item's job with its ledger, and `done_earlier` the indexes that a rerun must leave alone."""
    status, everything = group["status"], set(range(len(texts)))
    had_turn, succeeded = {_index_of(job) for job, _ in items}, done_earlier | succeeded_indexes(items)
    if had_turn & done_earlier:
        yield "doubled starts"
    if status["reason"] in ("Completed", "ItemsFailed") and had_turn | done_earlier != everything:
        yield "items left out"
    given = {(_index_of(job), *line[1:]) for job, ledger in items for line in ledger if line[0] == "item"}
    if (
        any(rest != [str(index), texts[index]] for index, *rest in given)
        or status["reason"] == ("ItemsFailed" if succeeded == everything else "Completed")
        or status.get("group", {}).get("succeeded", 0) != len(succeeded)
    ):
        yield "wrong results"
    if any(ledger and job["status"]["finishTime"] > status["finishTime"] for job, ledger in items):
        yield "overlaps"


def crowds(ledger, limits):
    """Each set of jobs that were under one lock at once, beyond the least of their limits.

    The lock's ledger has a job's name for each line that its scripts and hooks wrote.
    """
    last_line = {job: index for index, job in enumerate(ledger)}
    inside = set()
    for index, job in enumerate(ledger):
        if job not in inside and len(inside) >= min(limits[one] for one in (job, *inside)):
            yield sorted([job, *inside])
        inside.add(job)
        if index == last_line[job]:
            inside.remove(job)


def followed(upstream_jobs, follower_jobs):
    """The upstream jobs that have succeeded, and those that a follower's job has as its input, reruns aside."""
    owed = Counter(job["metadata"]["name"] for job in upstream_jobs if job["status"]["phase"] == "Succeeded")
    marks = [job["metadata"]["annotations"] for job in follower_jobs]
    inputs = [json.loads(one.get("shelljob.dev/inputs", "{}")) for one in marks if "shelljob.dev/rerun-of" not in one]
    return owed, Counter(one.get("job") for one in inputs)


def untold(failed, events):
    """The failed jobs that no message names, if they are more than the messages count without a name."""
    failures = [event for event in events if event["event"] == "Failed"]
    missing = sorted(set(failed) - {event.get("job") for event in failures})
    nameless = sum(event["count"] - ("job" in event) for event in failures)
    return missing if len(missing) > nameless else []

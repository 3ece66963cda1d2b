"""The texts that come from ConfigMaps. They are read once, so that no later edit or deletion changes the run."""

import re
from base64 import b64decode
from collections.abc import Awaitable, Callable, Mapping

from shelljob_sidecar.protocol.verdict import Reason

from ..api.base import Json, too_long
from ..api.job import ShellJob
from ..api.job_size import TEXT_BYTES, too_big
from ..api.job_spec import HOOK_BYTES, SCRIPT_BYTES, JobSpec
from ..api.job_status import Interim, Pinned
from ..api.paths import path_fault
from .job.attempt import Obstacle

ConfigMaps = Mapping[str, Mapping[str, str | None] | None]  # None for one that does not exist

_HOOKS_FIELD = "spec.hooks.configMap"
_NEARLY_A_HOOK = re.compile(r"(?:(?P<source>.*)[-_.])?(?:start|end)[-_.]?of[-_.]?run(?:[-_.].*)?", re.IGNORECASE)


class _Unusable(Exception):
    def __init__(self, obstacle: Obstacle) -> None:
        self.obstacle = obstacle


def of_work(spec: JobSpec) -> dict[str, str]:
    """The ConfigMaps that hold the script and the files, by the field that names each."""
    found = {f"spec.filesFrom[{index}]": one.config_map_ref.name for index, one in enumerate(spec.files_from)}
    if spec.script_from:
        found["spec.scriptFrom"] = spec.script_from.config_map_key_ref.name
    return found


def needed(job: ShellJob) -> dict[str, str]:
    hooks = job.spec.hooks.config_map
    return of_work(job.spec) | ({_HOOKS_FIELD: hooks} if hooks else {})


def must_be_read(job: ShellJob) -> bool:
    """Whether the next decision may need the job's ConfigMaps."""
    stopped = job.status.outcome or job.spec.suspend or job.spec.cancel or job.metadata.deleting
    return not (job.status.pinned or stopped)


async def read(spec: JobSpec, get: Callable[[str], Awaitable[Json | None]], *, hooks: bool = False) -> ConfigMaps:
    """Reads the ConfigMaps of a job's work, and stops at the one that takes its files past their limit."""
    found: dict[str, Mapping[str, str | None] | None] = {}
    room, of_files = TEXT_BYTES, [one.config_map_ref.name for one in spec.files_from]
    for name in dict.fromkeys([*of_work(spec).values(), *filter(None, [spec.hooks.config_map if hooks else None])]):
        found[name] = texts = None if (body := await get(name)) is None else texts_of(body)
        if texts and name in of_files and (room := room - _size_of(texts)) < 0:
            break
    return found


def _size_of(texts: Mapping[str, str | None]) -> int:
    return sum(len(text.encode(errors="replace")) for text in texts.values() if text)


def texts_of(config_map: Json) -> dict[str, str | None]:
    """kubectl files a key that is not UTF-8 under `binaryData`. It is None here, so that it is not taken as absent."""
    texts: dict[str, str | None] = {}
    for key, encoded in (config_map.get("binaryData") or {}).items():
        try:
            texts[key] = b64decode(encoded).decode()
        except ValueError:
            texts[key] = None
    return texts | (config_map.get("data") or {})


def pin(job: ShellJob, config_maps: ConfigMaps) -> Pinned | Obstacle:
    pinned = pin_work(job.spec, config_maps)
    if isinstance(pinned, Obstacle) or not (name := job.spec.hooks.config_map):
        return pinned
    try:
        keys = _keys(config_maps, _HOOKS_FIELD, name)
        start, end = (next((key for key in _hook_keys(job, part) if key in keys), None) for part in ("start", "end"))
        pinned.start_of_run = start and _text(config_maps, _HOOKS_FIELD, name, start, HOOK_BYTES)
        pinned.end_of_run = end and _text(config_maps, _HOOKS_FIELD, name, end, HOOK_BYTES)
    except _Unusable as problem:
        return problem.obstacle
    return _unless_too_much(job.spec, pinned)


def pin_work(spec: JobSpec, config_maps: ConfigMaps) -> Pinned | Obstacle:
    try:
        pinned = Pinned(files=_files(spec, config_maps) or None)
        if spec.script_from:
            source = spec.script_from.config_map_key_ref
            pinned.script = _text(config_maps, "spec.scriptFrom", source.name, source.key, SCRIPT_BYTES)
    except _Unusable as problem:
        return problem.obstacle
    return _unless_too_much(spec, pinned)


def _unless_too_much(spec: JobSpec, pinned: Pinned) -> Pinned | Obstacle:
    files = pinned.files or {}
    texts = [*filter(None, (pinned.script, pinned.start_of_run, pinned.end_of_run)), *files.values()]
    fault = too_big(spec, texts) or path_fault([*spec.files, *files])
    return Obstacle(Reason.INVALID, fault) if fault else pinned


def ignored_hook(job: ShellJob, config_maps: ConfigMaps) -> str | None:
    """A warning about a key that was surely meant as one of this job's hooks."""
    name, right = job.spec.hooks.config_map, (*_hook_keys(job, "start"), *_hook_keys(job, "end"))
    for key in config_maps.get(name or "") or ():
        found = _NEARLY_A_HOOK.fullmatch(key)
        if found and key not in right and (found["source"] or job.source).lower() == job.source.lower():
            return f"the key {key} in ConfigMap {name} is not run as a hook; the keys are {', '.join(right)}"
    return None


def _hook_keys(job: ShellJob, part: str) -> tuple[str, str]:
    return f"{job.source.lower()}_{part}ofrun.sh", f"{part}ofrun.sh"


def _files(spec: JobSpec, config_maps: ConfigMaps) -> dict[str, str]:
    files: dict[str, str] = {}
    for index, source in enumerate(spec.files_from):
        field, name = f"spec.filesFrom[{index}]", source.config_map_ref.name
        for key in _keys(config_maps, field, name):
            path = f"{source.path}/{key}" if source.path else key
            if path in files or path in spec.files:
                raise _Unusable(Obstacle(Reason.INVALID, f"{field}: there is a file {path} already"))
            files[path] = _text(config_maps, field, name, key, TEXT_BYTES)
        if _size_of(files) > TEXT_BYTES:
            raise _Unusable(Obstacle(Reason.INVALID, f"{field}: {too_big(spec, files.values())}"))
    return files


def _keys(config_maps: ConfigMaps, field: str, name: str) -> Mapping[str, str | None]:
    if (found := config_maps[name]) is None:
        message = f"{field}: ConfigMap {name} does not exist"
        raise _Unusable(Obstacle(Interim.CONFIG_MAP_MISSING, message, missing=True))
    return found


def _text(config_maps: ConfigMaps, field: str, name: str, key: str, limit: int) -> str:
    texts = _keys(config_maps, field, name)
    if key not in texts:
        raise _Unusable(Obstacle(Interim.CONFIG_MAP_MISSING, f"{field}: ConfigMap {name} has no key {key}"))
    text = texts[key]
    if problem := "is not UTF-8; save it as UTF-8" if text is None else too_long(text, limit):
        raise _Unusable(Obstacle(Reason.INVALID, f"{field}: {key} in ConfigMap {name} {problem}"))
    return text or ""

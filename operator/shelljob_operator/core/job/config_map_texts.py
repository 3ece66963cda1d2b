"""Reads a job's script, files and hooks from ConfigMaps, and pins them: copies their texts into the job's status.

The texts are read once, so that no later edit or deletion of a ConfigMap changes the job.
"""

import re
from base64 import b64decode
from collections.abc import Awaitable, Callable, Mapping

from shelljob_sidecar.protocol.verdict import Reason

from ...api.job import ShellJob
from ...api.job_spec import SCRIPT_BYTES, JobSpec
from ...api.job_status import Pinned, WaitReason
from ...api.validation.file_paths import file_paths_problem
from ...api.validation.job_size import SMALL_SCRIPT_BYTES, TEXT_BYTES, job_size_problem, text_size_problem
from ...api.values import Json
from .attempt import StartProblem

# The texts of each ConfigMap by key, by the ConfigMap's name. A ConfigMap that does not exist is None.
ConfigMaps = Mapping[str, Mapping[str, str | None] | None]

_HOOKS_FIELD = "spec.hooks.configMap"
# Matches a hook's key and its likely misspellings, such as `start-of-run.sh` or `Backup.EndOfRun`.
_NEARLY_A_HOOK = re.compile(r"(?:(?P<source>.*)[-_.])?(?:start|end)[-_.]?of[-_.]?run(?:[-_.].*)?", re.IGNORECASE)


class _UnusableConfigMap(Exception):
    """Raised when a ConfigMap or key is missing, a text is too large or not UTF-8, or two files have one path."""

    def __init__(self, problem: StartProblem) -> None:
        self.problem = problem


def names_for_work(spec: JobSpec) -> dict[str, str]:
    """Returns the names of the ConfigMaps that hold the script and the files, by the spec field that names each."""
    found = {f"spec.filesFrom[{index}]": source.config_map_ref.name for index, source in enumerate(spec.files_from)}
    if spec.script_from:
        found["spec.scriptFrom"] = spec.script_from.config_map_key_ref.name
    return found


def names_for_job(job: ShellJob) -> dict[str, str]:
    """Returns the names of the ConfigMaps with the job's script, files and hooks, by the field that names each."""
    return _names_with_hooks(job.spec)


def _names_with_hooks(spec: JobSpec) -> dict[str, str]:
    hooks = spec.hooks.config_map
    return names_for_work(spec) | ({_HOOKS_FIELD: hooks} if hooks else {})


def must_be_read(job: ShellJob) -> bool:
    """Returns whether the job's ConfigMaps must be fetched: the job may start, and has no copy of their texts yet.

    An item takes the texts that its group has read.
    """
    is_stopped = job.status.outcome or job.spec.suspend or job.spec.cancel or job.metadata.is_deleting
    return not (job.status.pinned or is_stopped or job.item)


async def read(spec: JobSpec, get: Callable[[str], Awaitable[Json | None]], *, hooks: bool = False) -> ConfigMaps:
    """Fetches the ConfigMaps of a job's script and files by calling `get`, and the hooks' ConfigMap if `hooks` is set.

    Reading stops at the ConfigMap that takes the files past their size limit, as the job is invalid by then.
    """
    found: dict[str, Mapping[str, str | None] | None] = {}
    names_by_field = _names_with_hooks(spec) if hooks else names_for_work(spec)
    names_with_files = [source.config_map_ref.name for source in spec.files_from]
    bytes_left = TEXT_BYTES
    for name in dict.fromkeys(names_by_field.values()):
        body = await get(name)
        texts = None if body is None else texts_of(body)
        found[name] = texts
        if texts and name in names_with_files:
            bytes_left -= _size_of(texts)
            if bytes_left < 0:
                break
    return found


def _size_of(texts: Mapping[str, str | None]) -> int:
    """Returns the total size of the texts in bytes."""
    return sum(len(text.encode(errors="replace")) for text in texts.values() if text)


def texts_of(config_map: Json) -> dict[str, str | None]:
    """Returns a ConfigMap's texts by key, from both `data` and `binaryData`.

    kubectl puts a file that is not UTF-8 under `binaryData`. Its text is None here, so that the key is reported as
    unreadable and not taken for absent.
    """
    texts: dict[str, str | None] = {}
    for key, encoded in (config_map.get("binaryData") or {}).items():
        try:
            texts[key] = b64decode(encoded).decode()
        except ValueError:
            texts[key] = None
    return texts | (config_map.get("data") or {})


def pin(job: ShellJob, config_maps: ConfigMaps) -> Pinned | StartProblem:
    """Returns the job's script, files and hooks from its ConfigMaps, for `status.pinned`, or the problem with them."""
    pinned = pin_work(job.spec, config_maps)
    name = job.spec.hooks.config_map
    if isinstance(pinned, StartProblem) or not name:
        return pinned
    try:
        pinned.start_of_run = _hook_text(job, config_maps, name, "start")
        pinned.end_of_run = _hook_text(job, config_maps, name, "end")
    except _UnusableConfigMap as error:
        return error.problem
    return _check_size_and_paths(job.spec, pinned)


def pin_work(spec: JobSpec, config_maps: ConfigMaps) -> Pinned | StartProblem:
    """Returns the script and the files from their ConfigMaps, without the hooks, or the problem with them."""
    try:
        pinned = Pinned(files=_collect_files(spec, config_maps) or None)
        if spec.script_from:
            source = spec.script_from.config_map_key_ref
            pinned.script = _require_text(config_maps, "spec.scriptFrom", source.name, source.key, SCRIPT_BYTES)
    except _UnusableConfigMap as error:
        return error.problem
    return _check_size_and_paths(spec, pinned)


def _check_size_and_paths(spec: JobSpec, pinned: Pinned) -> Pinned | StartProblem:
    """Returns the texts from ConfigMaps unchanged, or a problem if the job is too large or a path is not allowed."""
    files = pinned.files or {}
    texts = [*filter(None, (pinned.script, pinned.start_of_run, pinned.end_of_run)), *files.values()]
    error = job_size_problem(spec, texts) or file_paths_problem([*spec.files, *files])
    return StartProblem(Reason.INVALID, error) if error else pinned


def warn_of_misspelt_hook(job: ShellJob, config_maps: ConfigMaps) -> str | None:
    """Returns a warning if the hooks' ConfigMap has a key that looks like a misspelt hook of this job."""
    name, hook_keys = job.spec.hooks.config_map, (*_hook_keys(job, "start"), *_hook_keys(job, "end"))
    for key in config_maps.get(name or "") or ():
        found = _NEARLY_A_HOOK.fullmatch(key)
        if not found or key in hook_keys:
            continue
        is_meant_for_this_job = not found["source"] or found["source"].lower() == job.hook_source.lower()
        if is_meant_for_this_job:
            return f"the key {key} in ConfigMap {name} is not run as a hook; the keys are {', '.join(hook_keys)}"
    return None


def _hook_text(job: ShellJob, config_maps: ConfigMaps, name: str, hook: str) -> str | None:
    """Returns the text of the "start" or "end" hook, or None if the named ConfigMap has no key for that hook."""
    texts = _require_config_map(config_maps, _HOOKS_FIELD, name)
    key = next((key for key in _hook_keys(job, hook) if key in texts), None)
    return _require_text(config_maps, _HOOKS_FIELD, name, key, SMALL_SCRIPT_BYTES) if key else None


def _hook_keys(job: ShellJob, hook: str) -> tuple[str, str]:
    """Returns the ConfigMap keys that may hold the "start" or "end" hook: the job's own key, then the shared key."""
    return f"{job.hook_source.lower()}_{hook}ofrun.sh", f"{hook}ofrun.sh"


def _collect_files(spec: JobSpec, config_maps: ConfigMaps) -> dict[str, str]:
    """Returns the files of `spec.filesFrom` by path, or raises `_UnusableConfigMap` for the first problem."""
    files: dict[str, str] = {}
    for index, source in enumerate(spec.files_from):
        field, name = f"spec.filesFrom[{index}]", source.config_map_ref.name
        for key in _require_config_map(config_maps, field, name):
            path = f"{source.path}/{key}" if source.path else key
            if path in files or path in spec.files:
                raise _UnusableConfigMap(StartProblem(Reason.INVALID, f"{field}: there is a file {path} already"))
            files[path] = _require_text(config_maps, field, name, key, TEXT_BYTES)
        if _size_of(files) > TEXT_BYTES:
            raise _UnusableConfigMap(StartProblem(Reason.INVALID, f"{field}: {job_size_problem(spec, files.values())}"))
    return files


def _require_config_map(config_maps: ConfigMaps, field: str, name: str) -> Mapping[str, str | None]:
    """Returns the named ConfigMap's texts by key. If the ConfigMap is missing, raises an error that names `field`."""
    if (found := config_maps[name]) is None:
        message = f"{field}: ConfigMap {name} does not exist"
        raise _UnusableConfigMap(StartProblem(WaitReason.CONFIG_MAP_MISSING, message, is_object_missing=True))
    return found


def _require_text(config_maps: ConfigMaps, field: str, name: str, key: str, limit: int) -> str:
    """Returns the text of a ConfigMap's key, or raises if it is missing, not UTF-8 or longer than `limit` bytes."""
    texts = _require_config_map(config_maps, field, name)
    if key not in texts:
        raise _UnusableConfigMap(
            StartProblem(WaitReason.CONFIG_MAP_MISSING, f"{field}: ConfigMap {name} has no key {key}")
        )
    text = texts[key]
    problem = "is not UTF-8; save it as UTF-8" if text is None else text_size_problem(text, limit)
    if problem:
        raise _UnusableConfigMap(StartProblem(Reason.INVALID, f"{field}: {key} in ConfigMap {name} {problem}"))
    return text or ""

"""Does the work of `shelljob run --local`: runs one job on this machine, with no cluster."""

import sys
import time
import uuid

from ...api import names
from ...api.job import ShellJob
from ...api.values import time_text
from ...core.job import config_map_texts
from ...core.job.attempt import StartProblem
from ...views.groups import progress_of
from ...views.jobs import exit_code
from ..output.group_report import print_group_result
from ..output.progress import print_progress
from ..output.terminal import CommandError, print_object, say
from .manifests import Workload

_HOOKS_CONFIG_MAP = "local-hooks"  # the name of the imaginary ConfigMap that holds the files of --hooks
# The annotations that give a script its variables.
_KEPT_ANNOTATIONS = (
    *(names.INPUTS_ANNOTATION, names.PARAMETERS_ANNOTATION, names.DEFAULTS_ANNOTATION),
    *(names.SCHEDULED_DATE_ANNOTATION, names.ORIGINAL_DATE_ANNOTATION),
)


def run_locally(workload: Workload, output_format: str | None) -> int:
    """Runs a job on this machine to its end, and returns its exit code.

    With `-o` the script's standard output goes to standard error, and the finished job is printed.
    """
    if sys.platform != "linux":
        raise CommandError("--local needs Linux, which alone lets a supervisor keep track of every descendant")
    from ...local import driver, environment  # these load only on Linux

    # The job gets the metadata that an API server would give it.
    body, given = workload.body, workload.body["metadata"]
    body["metadata"] = {
        "name": given.get("name") or given["generateName"].rstrip("-."),
        **{key: given[key] for key in ("namespace", "labels") if given.get(key)},
        "uid": str(uuid.uuid4()),
        "creationTimestamp": time_text(time.time()),
    }
    if kept := {key: value for key, value in (given.get("annotations") or {}).items() if key in _KEPT_ANNOTATIONS}:
        body["metadata"]["annotations"] = kept
    body.pop("status", None)
    config_maps = {
        manifest["metadata"].get("name"): config_map_texts.texts_of(manifest) for manifest in workload.config_maps
    }
    if workload.hooks:
        body["spec"]["hooks"] = (body["spec"].get("hooks") or {}) | {"configMap": _HOOKS_CONFIG_MAP}
        config_maps[_HOOKS_CONFIG_MAP] = dict(workload.hooks)
    job = ShellJob.load(body)
    needed = {name: config_maps.get(name) for name in config_map_texts.names_for_job(job).values()}
    # On a cluster a job would wait for a missing ConfigMap, but here none can turn up.
    problem = config_map_texts.pin(job, needed)
    if isinstance(problem, StartProblem):
        remedy = "; put it in the same file, or pass --hooks DIR" if problem.is_object_missing else ""
        raise CommandError(problem.message + remedy)
    if job.spec.suspend:
        raise CommandError("spec.suspend: a job that starts suspended would wait for ever here; unset it")
    if ignored := environment.ignored_fields(job.spec):
        say(f"ignored without a cluster: {', '.join(ignored)}", "yellow")
    script_stdout = 2 if output_format else 1  # a file descriptor
    status = driver.run(job, needed, script_stdout, print_progress, script_path=workload.script_path).status
    body["status"] = status.to_json()
    if progress := progress_of(body):
        print_group_result(progress, err=bool(output_format))
    if output_format:
        print_object(body, output_format)
    return exit_code(body)

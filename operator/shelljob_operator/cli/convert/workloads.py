"""Converts a Job into a ShellJob or a ShellTask, and a CronJob into a ShellCronJob."""

from pydantic import ValidationError

from ...api import names
from ...api.base import SpecModel, validation_message
from ...api.job_spec import JobSpec
from ...api.schedule_spec import ScheduleSpec
from ...api.values import Json
from . import helm_hooks, originals, pods
from .completions import add_index_variable, convert_completions
from .conversion import CannotConvert, Conversion, without_empty
from .cron_lines import convert_line_and_zone
from .metadata import checksums, convert_metadata, labels_and_annotations, without_recreation
from .programs import convert_program
from .retries import convert_retry

_KUEUE_PREFIX = "kueue.x-k8s.io/"
_DEFAULT_GRACE = 30  # seconds, for a pod and for a ShellJob alike
# A CronJob's concurrency policies and ours. A CronJob does not drop a tick that Forbid blocks, but starts it late.
_POLICIES = {"Allow": "Allow", "Forbid": "Queue", "Replace": "Replace"}
_HISTORY_LIMITS = {"successful_jobs_history_limit", "failed_jobs_history_limit"}
_SECONDS_PER_UNIT = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def convert_job(job: originals.Job, conversion: Conversion) -> list[Json]:
    """Returns the manifests that replace a Job: a ShellJob or a ShellTask.

    A Helm hook is replaced by a Job that runs the ShellJob or ShellTask, and by the objects which that Job needs.
    """
    is_helm_hook = helm_hooks.HOOK in job.metadata.annotations
    if is_helm_hook:
        helm_hooks.refuse_without_image(conversion)
    spec, metadata = _convert_job_spec(job.spec, job.metadata, conversion), convert_metadata(job.metadata, conversion)
    if job.status and job.status.get("startTime"):
        conversion.note("this Job has already started; applying the result runs it again")
    as_task = conversion.choices.task and helm_hooks.can_be_task(job.metadata.annotations)
    if conversion.choices.task and not as_task:
        conversion.note("it is not made a task, as this kind of Helm hook must run every time")
    if as_task and not is_helm_hook:  # a hook's sync options stay on its runner, which is a Job
        metadata = without_recreation(metadata, conversion)
    if not as_task and spec.get("suspend") and "totalTimeout" in spec:
        conversion.refuse(
            "it is suspended, and totalTimeout would run out meanwhile. Remove activeDeadlineSeconds and set "
            "totalTimeout when you resume it, or use --task"
        )
    converted = _task_manifest(metadata, spec, conversion) if as_task else _manifest("ShellJob", metadata, spec)
    if is_helm_hook:
        return helm_hooks.wrap_in_hook_job(converted, conversion)
    if any(key.startswith("argocd.argoproj.io/") for key in job.metadata.annotations):
        conversion.note("Argo CD waits for it only once it has ShellJob's health checks")
    if as_task and helm_hooks.ARGO_HOOK in job.metadata.annotations:
        conversion.note("as a hook the task is made anew, and so run, at each sync; use a sync wave in its place")
    return [converted]


def convert_cron_job(cron_job: originals.CronJob, conversion: Conversion) -> list[Json]:
    """Returns a list with the one ShellCronJob that replaces a CronJob."""
    given, template = cron_job.spec, cron_job.spec.job_template
    if helm_hooks.HOOK in cron_job.metadata.annotations:
        conversion.refuse(f"a ShellCronJob cannot be a Helm hook. Remove the annotation {helm_hooks.HOOK}")
    if given.starting_deadline_seconds == 0:
        conversion.refuse(
            "with a startingDeadlineSeconds of 0 every tick is too late. Remove it, or set it to how late a run may "
            "start; to run nothing, use `suspend: true`"
        )
    line, zone = convert_line_and_zone(given, conversion)
    if cron_job.status is not None:
        conversion.note("suspend or delete the CronJob when you apply this, or both will run")
    if given.suspend:
        conversion.note("a tick that passes while it is suspended is no longer made up when it is resumed")
    # The API server fills in the history limits, so on an object from the cluster their defaults were not chosen.
    history_limits = given.model_dump(
        include=_HISTORY_LIMITS, by_alias=True, exclude_unset=True, exclude_defaults=bool(cron_job.metadata.uid)
    )
    spec = without_empty(
        schedule=line,
        timeZone=zone,
        concurrencyPolicy=_POLICIES[given.concurrency_policy],
        startingDeadline=_duration_text(given.starting_deadline_seconds or None),
        suspend=given.suspend or None,
        **history_limits,
        jobTemplate=without_empty(
            metadata=labels_and_annotations(template.metadata),
            spec=_convert_job_spec(template.spec, template.metadata, conversion),
        ),
    )
    _validate(ScheduleSpec, spec)
    return [_manifest("ShellCronJob", convert_metadata(cron_job.metadata, conversion), spec)]


def _convert_job_spec(job: originals.JobSpec, metadata: originals.Metadata, conversion: Conversion) -> Json:
    """Returns the checked spec of a ShellJob that does what a Job with this spec does."""
    for_each = convert_completions(job, conversion)
    if job.managed_by != originals.JobSpec.model_fields["managed_by"].default:
        conversion.refuse(f"it is managed by {job.managed_by}, not by Kubernetes. Keep it as it is, with --keep")
    pod = job.template.spec
    if job.is_indexed:
        add_index_variable(pod)
    # Kueue admits a Job by resuming it, and a ShellJob's pod by that pod's labels.
    if kueue_labels := {key: value for key, value in metadata.labels.items() if key.startswith(_KUEUE_PREFIX)}:
        job.template.metadata.labels |= kueue_labels
        conversion.note("Kueue now admits each pod, which needs its `pod` integration; totalTimeout counts that wait")
    container = pods.main_container(pod, conversion)
    grace = pod.termination_grace_period_seconds
    spec = without_empty(
        forEach=for_each,
        image=container.image,
        **convert_program(container, pod, conversion),
        retry=convert_retry(job, container.name, conversion),
        timeout=_duration_text(pod.active_deadline_seconds),
        totalTimeout=_duration_text(job.active_deadline_seconds),
        graceTimeout=None if grace == _DEFAULT_GRACE else _duration_text(grace),
        ttlAfterFinished=_duration_text(job.ttl_seconds_after_finished),
        suspend=(job.suspend and not kueue_labels) or None,
        **pods.convert_pod_template(job.template, container, conversion),
    )
    _validate(JobSpec, spec)
    return spec


def _task_manifest(metadata: Json, spec: Json, conversion: Conversion) -> Json:
    """Returns a ShellTask whose template has the given job spec, and notes which changes will not run it again."""
    metadata = {"name": conversion.name} | {key: value for key, value in metadata.items() if key != "generateName"}
    suspend = spec.pop("suspend", None)
    pod = spec.get("pod", {})
    # Only the template's own annotations are part of a task's revision.
    annotations = checksums(metadata.get("annotations", {}), pod.get("metadata", {}).get("annotations", {}))
    if not annotations and any("configMap" in volume for volume in pod.get("spec", {}).get("volumes", [])):
        conversion.note("an edit inside a mounted ConfigMap does not run the task again; with `filesFrom` it would")
    if spec["image"].endswith(":latest") or ":" not in spec["image"].rpartition("/")[2]:
        conversion.note("a new image under the same tag does not run the task again; give each build its own tag")
    template = without_empty(metadata=without_empty(labels=metadata.get("labels"), annotations=annotations), spec=spec)
    return _manifest("ShellTask", metadata, without_empty(suspend=suspend, jobTemplate=template))


def _manifest(kind: str, metadata: Json, spec: Json) -> Json:
    return {"apiVersion": names.API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}


def _duration_text(seconds: int | None) -> str | None:
    """Returns seconds as a duration for a manifest, such as `12h` or `1m30s`."""
    if seconds is None:
        return None
    text = ""
    for unit, length in _SECONDS_PER_UNIT.items():
        count, seconds = divmod(seconds, length)
        text += f"{count}{unit}" if count else ""
    return text or "0s"


def _validate(model: type[SpecModel], spec: Json) -> None:
    """Raises CannotConvert if a converted spec does not pass its model."""
    try:
        model.model_validate(spec)
    except ValidationError as error:
        raise CannotConvert(f"the result would not be valid: {validation_message(error, 'spec')}") from error

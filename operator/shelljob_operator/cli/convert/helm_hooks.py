"""Wraps a converted Helm hook in a Kubernetes Job, called the runner, whose pod runs `shelljob run`.

Helm waits for a hook that is a Job, but not for a custom resource, so the hook has to stay a Job.
"""

from typing import Any

from ...api import names
from ...api.values import Json, seconds_of
from .conversion import Conversion, without_empty
from .metadata import INSTANCE_LABEL

HOOK = "helm.sh/hook"
_WEIGHT = f"{HOOK}-weight"
ARGO_HOOK = "argocd.argoproj.io/hook"
_WAVE = "argocd.argoproj.io/sync-wave"
_RBAC = "rbac.authorization.k8s.io"
_FOLDER, _FILE = "/job", "job.yaml"  # where the runner's pod finds the manifest
INNER_MANIFEST_PATH = (0, "data", _FILE)  # where that manifest is in the result of `wrap_in_hook_job`
# The fields of the job's pod that the runner's pod needs too, to be scheduled and to pull its image.
_PLACEMENT_FIELDS = ("imagePullSecrets", "nodeSelector", "tolerations", "priorityClassName")
# The runner cancels its job when it is evicted, so it asks the autoscalers to leave its node alone.
_NO_EVICTION = {"karpenter.sh/do-not-disrupt": "true", "cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
# The other annotations against eviction, which the runner gets if the job's pod has them.
_OTHER_PROTECTIONS = (
    "karpenter.sh/do-not-evict",
    "descheduler.alpha.kubernetes.io/prefer-no-eviction",
    "autoscaling.cast.ai/removal-disabled",
)
_TO_CANCEL_SECONDS = 10  # the runner's time to cancel the job and see it end, on top of the job's grace period
_VERBS_TO_FOLLOW = ["get", "list", "watch", "patch"]
_LOGS_RULE = {"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get"]}
# The RBAC rules with which `shelljob run` can create and follow each kind.
_RULES_BY_KIND = {
    "ShellJob": [
        {"apiGroups": [names.GROUP], "resources": ["shelljobs"], "verbs": ["create", *_VERBS_TO_FOLLOW]},
        _LOGS_RULE,
    ],
    "ShellTask": [
        {"apiGroups": [names.GROUP], "resources": ["shelltasks"], "verbs": ["create", *_VERBS_TO_FOLLOW]},
        {"apiGroups": [names.GROUP], "resources": ["shelljobs"], "verbs": _VERBS_TO_FOLLOW},
        _LOGS_RULE,
    ],
}


class InnerManifest(dict[str, Any]):
    """The manifest that a Helm hook's Job passes to `shelljob run`. It is written as YAML text in a ConfigMap."""


def refuse_without_image(conversion: Conversion) -> None:
    """Records that a Helm hook cannot be converted, if the user has given no image in which to run `shelljob run`."""
    if not conversion.choices.operator_image:
        conversion.refuse(
            "it is a Helm hook, which becomes a Job that runs `shelljob run`. Pass --operator-image with the image of "
            "your ShellJob operator, which has that command: `kubectl get deployments -A -o wide -l "
            "app.kubernetes.io/name=shelljob` shows it"
        )


def can_be_task(annotations: dict[str, str]) -> bool:
    """Returns whether a Job may become a ShellTask. Every Job may, except a Helm hook that must run every time.

    A task that has succeeded does not run again. That suits a hook for an install or an upgrade, but not a hook for a
    test, a deletion or a rollback.
    """
    events = annotations[HOOK].lower().split(",") if HOOK in annotations else []
    return all(event.strip().endswith(("-install", "-upgrade")) for event in events)


def wrap_in_hook_job(converted: Json, conversion: Conversion) -> list[Json]:
    """Returns the manifests of a Helm hook that runs a ShellJob or ShellTask.

    These are a ConfigMap with that object's manifest, a ServiceAccount with its Role and RoleBinding, and the runner: a
    Job that runs `shelljob run`.
    """
    metadata, name = converted["metadata"], names.child_name(conversion.name, "runner")
    inner = _inner_manifest(converted, conversion)
    prerequisite_metadata = without_empty(
        name=name,
        namespace=metadata.get("namespace"),
        labels=metadata.get("labels"),
        annotations=_earlier_hook_annotations(metadata),
    )

    def prerequisite(api_version: str, kind: str, **fields: object) -> Json:
        """Returns the manifest of an object that the hook's Job needs, as a hook that Helm creates before that Job."""
        return {"apiVersion": api_version, "kind": kind, "metadata": prerequisite_metadata, **fields}

    conversion.note(f"the hook is now a Job that runs a {converted['kind']}, with a Role that may create one")
    return [
        prerequisite("v1", "ConfigMap", data={_FILE: InnerManifest(inner)}),
        prerequisite("v1", "ServiceAccount"),
        prerequisite(f"{_RBAC}/v1", "Role", rules=_RULES_BY_KIND[converted["kind"]]),
        prerequisite(
            f"{_RBAC}/v1",
            "RoleBinding",
            roleRef={"apiGroup": _RBAC, "kind": "Role", "name": name},
            subjects=[without_empty(kind="ServiceAccount", name=name, namespace=metadata.get("namespace"))],
        ),
        {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": metadata,
            "spec": _runner_job_spec(name, conversion.choices.operator_image, _job_spec(converted)),
        },
    ]


def _job_spec(converted: Json) -> Json:
    """Returns the spec of a ShellJob, or the job spec in a ShellTask's template."""
    spec: Json = converted["spec"]["jobTemplate"]["spec"] if converted["kind"] == "ShellTask" else converted["spec"]
    return spec


def _inner_manifest(converted: Json, conversion: Conversion) -> Json:
    """Returns the ShellJob or ShellTask that a Helm hook's Job passes to `shelljob run`, without hook annotations.

    A ShellJob also gets a generated name, a lock and an expiry, since each deploy creates another.
    """
    given = converted["metadata"]
    # A deploy tool would take an object with its instance label for one of its own, and prune it.
    labels = {key: value for key, value in given.get("labels", {}).items() if key != INSTANCE_LABEL}
    rest = without_empty(namespace=given.get("namespace"), labels=labels)
    if converted["kind"] == "ShellTask":
        annotations = converted["spec"]["jobTemplate"].get("metadata", {}).get("annotations")
        template = without_empty(
            metadata=without_empty(labels=labels, annotations=annotations), spec=_job_spec(converted)
        )
        spec = converted["spec"] | {"jobTemplate": template}
        return converted | {"metadata": {"name": conversion.name, **rest}, "spec": spec}
    # The lock keeps this job from overlapping with that of an earlier deploy. Helm deletes a runner that has timed out
    # only at the next deploy, when the runner's rights have been replaced and it cannot cancel its job.
    spec = converted["spec"] | {"locks": [{"name": conversion.name}]}
    if "ttlAfterFinished" not in spec:
        spec["ttlAfterFinished"] = "1d"
        conversion.note("Helm does not delete the hook's ShellJobs, so each expires a day after its end")
    return converted | {"metadata": {"generateName": f"{conversion.name}-", **rest}, "spec": spec}


def _earlier_hook_annotations(metadata: Json) -> dict[str, str]:
    """Returns the annotations that make Helm create an object just before the hook that has this metadata.

    The object becomes a hook for the same events, with a weight that is lower by 1. If the hook has Argo CD's hook or
    sync-wave annotation, the object gets that too, because Argo CD prefers its own annotations to Helm's.
    """
    given = {_WEIGHT: "0"} | metadata["annotations"]
    return {
        **{key: given[key] for key in (HOOK, ARGO_HOOK) if key in given},
        **{key: str(_parse_weight(given[key]) - 1) for key in (_WEIGHT, _WAVE) if key in given},
        f"{HOOK}-delete-policy": "before-hook-creation,hook-succeeded",
    }


def _parse_weight(text: str) -> int:
    """Returns the number in a hook weight or a sync wave, or 0 if it has none, which is how Helm reads it."""
    try:
        return int(text)
    except ValueError:
        return 0


def _runner_job_spec(name: str, image: str | None, job: Json) -> Json:
    """Returns the spec of the Job that runs `shelljob run` on the manifest in the ConfigMap `name`."""
    container = {
        "name": "run",
        "image": image,
        "command": ["shelljob", "run", f"{_FOLDER}/{_FILE}"],
        "volumeMounts": [{"name": "job", "mountPath": _FOLDER}],
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"cpu": "1", "memory": "256Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    pod = {
        "restartPolicy": "Never",
        "serviceAccountName": name,
        "terminationGracePeriodSeconds": int(seconds_of(job.get("graceTimeout", "30s"))) + _TO_CANCEL_SECONDS,
        **_runner_placement(job.get("pod", {}).get("spec", {})),
        "containers": [container],
        "volumes": [{"name": "job", "configMap": {"name": name}}],
    }
    ttl = job.get("ttlAfterFinished")
    return without_empty(
        backoffLimit=0,
        ttlSecondsAfterFinished=ttl and int(seconds_of(ttl)),
        template={"metadata": _runner_pod_metadata(job.get("pod", {}).get("metadata", {})), "spec": pod},
    )


def _runner_placement(job_pod: Json) -> Json:
    """Returns the node, priority and pull-secret settings of a job's pod, for the pod that runs `shelljob run`.

    Rules about other pods, such as anti-affinity, are left out. On the pod that runs `shelljob run`, they could keep
    the job's own pod from being scheduled.
    """
    affinity = job_pod.get("affinity")
    node_affinity = affinity.get("nodeAffinity") if isinstance(affinity, dict) else None
    return without_empty(
        **{field: job_pod.get(field) for field in _PLACEMENT_FIELDS}, affinity=without_empty(nodeAffinity=node_affinity)
    )


def _runner_pod_metadata(job_pod: Json) -> Json:
    """Returns the labels and annotations that exempt the `shelljob run` pod from eviction, backups and service meshes.

    If that pod were restored from a backup, it would start the job again. A mesh's proxy would keep it from ending.
    """
    protections = {key: value for key, value in job_pod.get("annotations", {}).items() if key in _OTHER_PROTECTIONS}
    return {
        "labels": {"sidecar.istio.io/inject": "false", "velero.io/exclude-from-backup": "true"},
        "annotations": {"linkerd.io/inject": "disabled", **_NO_EVICTION, **protections},
    }

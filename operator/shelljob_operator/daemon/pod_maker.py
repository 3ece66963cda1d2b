"""Creates the pods of jobs, and chooses for each between an image volume and an init container for the supervisor.

`kube.pod_builder` builds the manifest. This module sends it, and learns in which namespaces image volumes fail.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ..api import names
from ..api.job import ShellJob
from ..api.values import Json
from ..core.job.attempt import StartRequest
from ..kube import creation_errors, pod_status, supervisor_volume
from ..kube.client import Client
from ..kube.errors import ApiError
from ..kube.pod_builder import build_pod
from ..kube.resources import PODS, SERVICE_ACCOUNTS
from ..kube.supervisor_volume import ImageSettings, RuntimeMethod

log = logging.getLogger(__name__)

# This is long, as a failed image volume costs a pod and up to half a minute, and a needless init container one second.
_FALLBACK_SECONDS = 7 * 24 * 3600


@dataclass
class PodMaker:
    """Creates jobs' pods, and chooses whether an image volume or an init container brings in the supervisor.

    Where an image volume has failed, an init container is used. A failure counts only for its own namespace, so that no
    tenant's pod changes how another tenant's pods are built.
    """

    client: Client
    images: ImageSettings
    clock: Callable[[], float] = time.monotonic
    _fallback_until: dict[str, float] = field(default_factory=dict)  # by namespace: when the fallback ends
    _api_keeps_image_volumes: bool = False  # a dry run has shown that the API server does not drop them

    async def create(self, job: ShellJob, start: StartRequest, *, dry_run: bool = False) -> Json:
        """Builds and creates the pod that `start` describes, and returns the pod as the API server stored it.

        With the method `Auto`, a pod whose image volume the API server drops or refuses is sent again with an init
        container.
        """
        images, namespace = await self._with_account_pull_secrets(job), job.metadata.namespace
        if images.runtime_method is not RuntimeMethod.AUTO or not job.spec.image:
            return await self._create_pod(build_pod(job, start, images), dry_run)
        fallback_reason = None
        if self._fallback_until.get(namespace, 0) <= self.clock():
            try:
                if pod := await self._try_with_image_volume(build_pod(job, start, images), dry_run):
                    return pod
                fallback_reason = "the API server drops them"
            except ApiError as error:
                if not _may_be_about_image_volume(error):
                    raise
                fallback_reason = error.message
        pod = await self._create_pod(
            build_pod(job, start, replace(images, runtime_method=RuntimeMethod.INIT_CONTAINER)), dry_run
        )
        if fallback_reason:  # the pod was accepted without the image volume, so the volume was the cause of the refusal
            self._fall_back_to_init_container(namespace, fallback_reason)
        return pod

    def learn_from(self, pod: Json, warning: Json | None = None) -> None:
        """Stops using image volumes in a pod's namespace if the pod cannot start because of its image volume.

        The caller passes every pod that it reads, with the pod's latest blocking Event, before it creates the job's
        next pod.
        """
        if fallback_reason := pod_status.image_volume_error(pod, warning):
            self._fall_back_to_init_container(pod["metadata"]["namespace"], fallback_reason)

    async def _try_with_image_volume(self, pod: Json, dry_run: bool) -> Json | None:
        """Creates a pod that has an image volume, or returns None if the API server would drop that volume.

        A dry run checks this first, until one dry run has shown that the API server keeps image volumes.
        """
        if not self._api_keeps_image_volumes:
            if not supervisor_volume.mounted_image(await self._create_pod(pod, dry_run=True)):
                return None
            self._api_keeps_image_volumes = True
        return await self._create_pod(pod, dry_run)

    def _fall_back_to_init_container(self, namespace: str, fallback_reason: str) -> None:
        """Makes the namespace's pods use an init container for the next week, and logs the reason."""
        now = self.clock()
        if self._fallback_until.get(namespace, 0) <= now:
            log.info("no image volumes in namespace %s for a week: %s", namespace, fallback_reason)
            self._fallback_until = {name: end for name, end in self._fallback_until.items() if end > now}
            self._fallback_until[namespace] = now + _FALLBACK_SECONDS

    async def _with_account_pull_secrets(self, job: ShellJob) -> ImageSettings:
        """Returns the image settings with the pull secrets of the job's service account added, where that is needed.

        Kubernetes adds a service account's pull secrets only to a pod that lists none, so our pull secrets would
        hide them.
        """
        pod_spec = job.spec.pod.spec
        if not self.images.pull_secrets or pod_spec.get("imagePullSecrets"):
            return self.images
        name = pod_spec.get("serviceAccountName") or pod_spec.get("serviceAccount") or "default"
        # An invalid name is kept out of the URL. The API server's refusal of the pod will say what is wrong with it.
        is_valid_name = names.OBJECT_NAME.fullmatch(name)
        account = await self.client.get(SERVICE_ACCOUNTS, job.metadata.namespace, name) if is_valid_name else None
        account_secrets = [secret["name"] for secret in (account or {}).get("imagePullSecrets", []) if "name" in secret]
        return replace(self.images, pull_secrets=(*account_secrets, *self.images.pull_secrets))

    async def _create_pod(self, pod: Json, dry_run: bool) -> Json:
        return await self.client.create(PODS, pod, dryRun="All" if dry_run else None)


def _may_be_about_image_volume(error: ApiError) -> bool:
    """Returns whether the API server may have refused a pod because of its image volume.

    Pod Security, OpenShift and many policies allow only the volume types that they know, each with its own message.
    So every refusal counts that has no other known cause.
    """
    problem = creation_errors.classify_for_pod(error)
    return problem is not None and not (
        problem.awaits_capacity or problem.is_object_missing or error.reason == "AlreadyExists"
    )

# kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd/health.yaml
data:
  resource.customizations.health.shelljob.dev_ShellJob: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the operator"}
    end
    local health = {Succeeded = "Healthy", Failed = "Degraded", Cancelled = "Degraded", Suspended = "Suspended"}
    if status.reason == "Restored" then
      return {status = "Degraded", message = status.message}
    end
    return {status = health[status.phase] or "Progressing", message = status.message or status.reason}
  resource.customizations.health.shelljob.dev_ShellCronJob: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the operator"}
    end
    local health = {Scheduled = "Healthy", Running = "Healthy", Suspended = "Suspended"}
    return {status = health[status.reason] or "Degraded", message = status.message or status.reason}

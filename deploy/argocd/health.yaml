# kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd/health.yaml
#
# A sync waits until each object is Healthy or Degraded. So a suspended or disabled schedule, which owes it no run, is
# Healthy.
data:
  resource.customizations.health.shelljob.dev_ShellJob: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the operator"}
    end
    local health = {Succeeded = "Healthy", Failed = "Degraded", Cancelled = "Degraded", Suspended = "Suspended"}
    if status.reason == "Restored" or status.reason == "UnknownField" then
      return {status = "Degraded", message = status.message}
    end
    return {status = health[status.phase] or "Progressing", message = status.message or status.reason}
  resource.customizations.health.shelljob.dev_ShellCronJob: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the operator"}
    end
    local health = "Healthy"
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Stalled" and condition.status == "True" then health = "Degraded" end
    end
    return {status = health, message = status.message or status.reason}
  resource.customizations.health.shelljob.dev_ShellTask: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the operator"}
    end
    local health = status.reason == "Suspended" and "Suspended" or "Progressing"
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" and condition.status == "True" then health = "Healthy" end
      if condition.type == "Stalled" and condition.status == "True" then health = "Degraded" end
    end
    return {status = health, message = status.message or status.reason}
  resource.customizations.health.shelljob.dev_ShellAlert: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the operator"}
    end
    -- A chat service that is down is no reason to fail a deploy, so Delivered only shows in the message.
    local health, message = "Healthy", status.message
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Stalled" and condition.status == "True" then health = "Degraded" end
      if condition.type == "Delivered" and condition.status == "False" then message = condition.message end
    end
    return {status = health, message = message}
  resource.customizations.health.shelljob.dev_ShellRequest: |
    local status = obj.status or {}
    local original = (obj.metadata.annotations or {})["shelljob.dev/uid"]
    if original ~= nil and original ~= obj.metadata.uid then
      return {status = "Healthy", message = "a restored copy, which runs nothing"}
    end
    if status.reason == nil then
      return {status = "Progressing", message = "waiting for the operator"}
    end
    -- A request is done once it has a job. The run's result is on that job.
    return {status = status.reason == "Accepted" and "Healthy" or "Degraded", message = status.message}

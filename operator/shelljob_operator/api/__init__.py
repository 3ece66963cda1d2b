"""The Kubernetes API of ShellJob: the four custom resources, their fields, and how stored objects are read.

The CRDs and docs/reference.md are generated from the pydantic models here, so run `make generate` after a change.
Start with `job_spec`.

    Kind           What users write         What the operator writes   The whole object, and its kubectl columns
    ShellJob       job_spec, gate_spec      job_status                 job
    ShellCronJob   schedule_spec            schedule, parent           schedule
    ShellTask      task_spec                task, parent               task
    ShellAlert     alert_spec               alert, parent              alert

Shared by the kinds:

    base               the base classes of the models, metadata and conditions
    template_spec      the `jobTemplate` of a schedule, task or alert
    stored_spec        reading a stored spec that is invalid or newer than the operator
    validation/        what a spec field accepts: durations, cron lines, file paths, sizes

Free of pydantic, so that short commands start quickly:

    names              the keys of labels, annotations and finalizers, and the names of pods and jobs
    metadata_values    parsing the values of those labels and annotations
    facts              questions about an object's plain JSON, such as whether a job has finished
    values             durations and times, as text and as seconds
    kind               a kind's URL paths, and what its CRD is generated from
    history            the format of a line of `status.history`
    inputs             the outputs that one job hands on to another
    delivery_contract  the variables and outputs of the pod that sends an alert's messages
"""

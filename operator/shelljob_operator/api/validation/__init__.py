"""What the fields of a spec accept. The API server and the pydantic models enforce the same rules.

Start with `rules`, which defines a rule once for both. The other files are the field types that are built from rules:

    field_types  names, keys, counts, maps, and fields that have Kubernetes' own schema
    durations    timeouts, delays and grace periods
    cron         cron lines and time zones
    file_paths   the paths of a job's files
    job_size     the size limits of a job and its scripts, which users meet
    field_size   a much higher limit on any one field, which protects the operator's memory
"""

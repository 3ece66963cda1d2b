"""What the fields of a spec accept. The API server and the pydantic models enforce the same rules.

Start with `rules`, which defines a rule once for both. The other files are the field types that are built from rules:

    field_types  names, keys, counts, maps, and fields that have Kubernetes' own schema
    durations    the least and greatest timeouts, delays and grace periods; the units are parsed in `api.values`
    cron         which cron lines, macros and time zones are admitted; new syntax also needs `core.cron_lines`
    file_paths   the paths of a job's files, and how many files there may be
    job_size     the size limits of a whole job, which users meet; the limit of one script is in `api.job_spec`
    field_size   a much higher limit on any one field, which protects the operator's memory
"""

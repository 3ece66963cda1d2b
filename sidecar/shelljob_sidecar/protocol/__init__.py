"""The formats and rules that the operator and the supervisor share.

Start with `plan_and_control`, which is what goes to a pod, and `report`, which is what comes back. `verdict` decides
whether an attempt is retried, `packed_plan` carries the plan in variables, `outputs` is the format of a job's outputs,
and `layout` has the paths and variable names in a pod.
"""

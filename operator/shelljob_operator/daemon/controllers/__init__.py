"""The controllers, which gather an object's facts from the cluster, ask `core` for a decision, and carry it out.

Start with `context`, which says what a controller is, and `kinds`, which lists the controller of each kind. `job` is
the controller of ShellJobs. Schedules, tasks and alerts each have a controller built on the one for all parents.
`finished_pods` deletes old pods before they overload their node.
"""

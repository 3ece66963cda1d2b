"""The commands that look at jobs and act on them.

- `commands`: the options and help texts of most of these commands. Start here.
- `pod_commands`: those of `ps`, `exec` and `debug`.
- `describe`: the text layout of a job, schedule or task. `views` gathers the content.
- `logs`: which job's log is printed. `cli/watching/job_log` streams it.
- `wait`: what is waited for, the printed results and the exit code.
- `cancel`: which jobs `cancel`, `suspend` and `resume` act on, and what they print. `actions/cancel` makes the change.
- `rerun`: which jobs are run again, and in which order. `actions/rerun` creates the new jobs.
- `locks`: the table of `locks`, and the command `unlock`. `views/locks` and `actions/unlock` do the work.
- `shell`: `ps` and `exec`, and the signals that end a shell. `actions/pod_exec` runs kubectl.
- `debug`: waits for a debug job's pod, and ends the job. `actions/debug` builds that job.
"""

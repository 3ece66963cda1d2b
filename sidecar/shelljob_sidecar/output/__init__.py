"""What becomes of a script's standard output and error: they are relayed to the log, and their last lines are reported.

- `reporter`: holds the report and decides when it is written. Start here. Its fields are in `protocol/report`.
- `report_file`: where the report lies in /dev/termination-log, beside a message that the script writes there.
- `relay`: copies both streams to the container's log.
- `listing`: collects the standard output of a group's `itemsScript`, and checks it as a list of items.
- `tail`: which of the last lines are kept for the job's status, and how a long line is shortened.

Secrets are masked in these steps. If a secret shows in a status, look for the step that missed it:

- `secret_values`: reads the secret variables and mounted files. The operator's `kube/pod_secrets` chooses them.
- `credential_parsing`: picks the passwords, tokens and keys out of a value, such as a URL or a JSON file.
- `secret_encodings`: the encodings in which a secret is still recognised: base64, URL, JSON, SQL and shell escapes.
- `secret_search`: finds values and fragments in a text. It has the shortest lengths that match, and the size limit.
- `masking`: puts `***` in place of the matches, and at the edges of a line that was cut.

A job's outputs, the `NAME=VALUE` pairs that a script records, are another matter: see `protocol/outputs`.
"""

"""The program `shelljob-deliver`, which sends a ShellAlert's messages from a pod of its own.

Start with `main`. `message` words the text, and `receivers` sends it to Slack, mail and other services through Apprise.
Which events are sent, and when, is decided by the operator in `core`.
"""

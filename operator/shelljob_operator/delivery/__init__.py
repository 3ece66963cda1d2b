"""The program `shelljob-deliver`, which sends a ShellAlert's messages from a pod of its own.

Start with `main`. `receivers` works out which messages each URL still needs, from the `receipts` of earlier deliveries.
`message` words a message, `services` sends it through Apprise, and `failures` says why that did not work. `webhooks`
and `pagers` hold what is particular to those two kinds of service.
Which events are sent, and when, is decided by the operator in `core`.
"""

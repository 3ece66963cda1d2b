"""What becomes of a script's output: it is relayed to the log, and its masked tail goes into the report.

Start with `reporter`, which keeps the report up to date in `report_file`. `relay` copies the output, and `tail` keeps
its last lines. `masking` hides Secrets: `secret_values` reads them, `credentials` picks out their sensitive parts, and
`secret_search` finds them in a text, with the help of `unescaping`.
"""

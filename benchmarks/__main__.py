"""Prints each figure beside its peer, as a Markdown table. With names, runs only those rows."""

import sys
import time

from benchmarks import (
    abuse,
    alerting,
    commands,
    converting,
    finishing,
    groups,
    holding,
    requests,
    schedules,
    stopping,
    supervisor,
    turns,
)

ROWS = {
    row.__name__: row
    for row in (
        *(finishing.one, finishing.sixty, finishing.result, finishing.writes, stopping.trap, stopping.gone),
        *(supervisor.overhead, supervisor.masking, supervisor.kill, supervisor.logs, supervisor.image),
        *(commands.cli, commands.sizes, commands.history, converting.convert, turns.chain, groups.items, abuse.abuse),
        *(supervisor.slowdown, supervisor.sampling, supervisor.look, requests.request_to_job, requests.shared_holidays),
        *(commands.shells, alerting.first_message, alerting.thousand_failures),
        *(holding.handover, schedules.schedules, stopping.trap_in_burst, finishing.burst, turns.ten_thousand),
        groups.many_items,
    )
}

if unknown := set(sys.argv[1:]) - ROWS.keys():
    sys.exit(f"There is no row {', '.join(unknown)}. The rows are: {' '.join(ROWS)}")
began = time.monotonic()
print("| Measure | ShellJob | Peer | Ratio | Target | |\n|---|---|---|---|---|---|")
for name in sys.argv[1:] or ROWS:
    start = time.monotonic()
    for line in ROWS[name]():
        print(line, flush=True)
    print(f"({name}: {time.monotonic() - start:.0f} s)", file=sys.stderr)
print(f"(in all: {(time.monotonic() - began) / 60:.1f} minutes)", file=sys.stderr)

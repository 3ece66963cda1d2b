"""What the command line says. All but results goes to standard error, and no one's text steers the terminal."""

import json
import operator
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from shelljob_sidecar.protocol.report import printable


class Failure(click.ClickException):
    """One line, with the remedy. Its exit code is one that scripts rarely use, as `run` exits with the script's."""

    exit_code = 125

    def format_message(self) -> str:
        return printable(self.message)


def paint(text: str, colour: str | None) -> str:
    """click drops the colour again where the stream is no terminal."""
    return click.style(text, fg=colour) if colour and not os.environ.get("NO_COLOR") else text


class Messages:
    write: Callable[[Callable[[], None]], object] = operator.call  # an Outlet takes this over


def say(message: str, colour: str | None = "cyan") -> None:
    def write() -> None:
        with suppress(OSError):  # a closed terminal must not end a job's clean-up
            click.echo(f"{paint('shelljob:', colour)} {printable(message)}", err=True)

    Messages.write(write)


def _dump(value: Any, output: str) -> None:
    if output == "json":
        click.echo(json.dumps(value, indent=2))
    else:
        import yaml

        click.echo(yaml.safe_dump(value, sort_keys=False, explicit_start=True), nl=False)


def show(body: dict[str, Any], output: str | None, done: str = "") -> None:
    """An object as `-o` asks, or else what was done to it, as kubectl would say it."""
    if output in ("json", "yaml"):
        _dump(body, output)
    else:
        name = f"{body['kind'].lower()}/{body['metadata'].get('name') or body['metadata']['generateName']}"
        click.echo(name if output == "name" else printable(f"{name} {done}"))


def show_table(columns: list[str], rows: list[dict[str, Any]], output: str | None = None, *, err: bool = False) -> None:
    if output:
        _dump(rows, output)
    elif rows:
        cells = [
            [
                column.removesuffix("Code").upper(),
                *("-" if (value := row.get(column)) in (None, "") else str(value) for row in rows),
            ]
            for column in columns
        ]
        layout = "".join(f"%-{max(map(len, column))}s  " for column in cells[:-1]) + "%s"
        lines = (layout % line for line in zip(*cells, strict=True))
        click.echo("\n".join(line if line.isprintable() else printable(line) for line in lines), err=err)

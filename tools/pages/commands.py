"""The page of commands, from what `--help` says."""

import inspect
from collections.abc import Iterator

import click

from dr_audit.audit.cli import SECTIONS, main
from pages.reading import NOTICE, prose, table


def markdown() -> str:
    top = click.Context(main, info_name="dr-audit")
    commands = {name: main.get_command(top, name) for name in main.list_commands(top)}
    parts = ["# Commands", NOTICE, _paragraphs(main.help), "`dr-audit COMMAND --help` prints the same text."]
    rows = [(f"[`{name}`](#{name})", each.get_short_help_str(200)) for name, each in commands.items()]
    parts.append(table(["Command", "What it does"], rows))
    for title, names in SECTIONS.items():
        parts.append(f"## {title}")
        for name in names:
            parts += _section(click.Context(commands[name], top, name))
    return "\n\n".join(filter(None, parts)) + "\n"


def _section(context: click.Context) -> Iterator[str]:
    command = context.command
    yield f"### {context.info_name}"
    yield f"```text\n{context.command_path} {' '.join(command.collect_usage_pieces(context))}\n```"
    yield _paragraphs(command.help)
    options = [each.get_help_record(context) for each in command.params if isinstance(each, click.Option)]
    yield table(["Option", "Meaning"], [(f"`{flag}`", prose(text)) for flag, text in filter(None, options)])
    yield _paragraphs(command.epilog)


def _paragraphs(text: str | None) -> str:
    """click keeps the lines of a paragraph that starts with a backspace."""
    return "\n\n".join(
        f"```text{paragraph[1:]}\n```" if paragraph.startswith("\b") else paragraph
        for paragraph in inspect.cleandoc(text or "").split("\n\n")
    )

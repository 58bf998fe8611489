from pathlib import Path

import click

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.cli.options import INDEX, dataset_argument, examples, format_option, report, split_options
from dr_audit.audit.errors import AuditError
from dr_audit.audit.reports.show import summary_text
from dr_audit.audit.splits import SplitOptions, resolve_split
from dr_audit.audit.story import attempt_row
from dr_audit.audit.summary import summarize
from dr_audit.audit.text import printable


@click.command(
    "inspect",
    epilog=examples(
        "inspect datasets/l11_banana_dr", "inspect datasets/l11_banana_dr --train 0,2 --eval 1,3"
    ),
)
@dataset_argument
@click.option("--attempt", type=INDEX, metavar="N", help="Open on this attempt.")
@split_options
@format_option()
def command(dataset: str, attempt: int | None, split_options: SplitOptions, output_format: str) -> None:
    """Browse every attempt beside its frames, in the terminal.

    Without a terminal, or with --format json, it prints the dataset's summary instead.
    """
    inspect(dataset, split_options, output_format, attempt)


def inspect(
    dataset: str | Path,
    flags: SplitOptions,
    output_format: str,
    attempt: int | None = None,
    *,
    has_settings: bool = True,
) -> None:
    from dr_audit.tui.launch import Source, Start, has_terminal, launch

    source = Source(dataset, flags, has_settings)
    settings = source.settings()
    catalog, options = open_catalog(dataset), settings.split_options(flags)
    if attempt is not None:
        attempt_row(catalog, attempt)  # refuses one that is not there
    try:
        split, problem = resolve_split(catalog, options), None
    except AuditError as error:
        # Only a split that the user has just typed is worth refusing to open the dataset for.
        if flags != SplitOptions():
            raise
        split, problem = None, str(error)
    if output_format == "text" and has_terminal():
        raise SystemExit(launch(Start(catalog, options, split, problem, settings, attempt, source=source)))
    if problem:
        click.echo(f"no split is shown: {printable(problem)}", err=True)
    summary = summarize(catalog, split)
    report(summary, output_format, summary_text(summary))

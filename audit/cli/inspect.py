import click

from dr_audit.audit.analyses.details import attempt_row
from dr_audit.audit.analyses.splits import SplitOptions
from dr_audit.audit.analyses.summary import summarize
from dr_audit.audit.api.dataset import AuditedDataset
from dr_audit.audit.cli.options import (
    INDEX,
    dataset_argument,
    examples,
    format_option,
    opened,
    report,
    split_options,
)
from dr_audit.audit.foundation.text import printable
from dr_audit.audit.foundation.work import unreported
from dr_audit.audit.reports.show import summary_text


@click.command(
    "inspect",
    epilog=examples(
        "inspect datasets/l11_banana_dr", "inspect datasets/l11_banana_dr --train 0,2 --eval 1,3"
    ),
)
@dataset_argument
@click.option("--attempt", type=INDEX, metavar="N", help="Start with this attempt selected.")
@split_options
@format_option()
def command(dataset: str, attempt: int | None, split_options: SplitOptions, output_format: str) -> None:
    """Browse every attempt, with its random values and video, in the terminal.

    Press ? for the keys, and q to quit. Without a terminal, or with --format json, it prints the dataset's
    summary instead.
    """
    with opened(dataset, split_options) as data:
        data.catalog  # noqa: B018 (any download is shown here, before the interface has the terminal)
    data.progress = unreported
    inspect(data, output_format, attempt)


def inspect(data: AuditedDataset, output_format: str, attempt: int | None = None) -> None:
    from dr_audit.tui.launch import Start, has_terminal, launch

    reading = data.read()
    if attempt is not None:
        attempt_row(reading.catalog, attempt)  # refuses one that is not there
    # Only a split that the user has just typed is worth refusing to open the dataset for.
    if data.flags != SplitOptions():
        reading.required_split()
    if output_format == "text" and has_terminal():
        raise SystemExit(launch(Start(data, reading, attempt)))
    if reading.split_problem:
        click.echo(f"no split is shown: {printable(reading.split_problem)}", err=True)
    summary = summarize(reading.catalog, reading.split)
    report(summary, output_format, summary_text(summary))

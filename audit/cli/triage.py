from pathlib import Path

import click

from dr_audit.audit.cli.options import FILE, dataset_argument, examples, format_option, opened, report, wrote
from dr_audit.audit.reports.triage import triage_text


@click.command(
    "triage",
    epilog=examples("triage datasets/demo", "triage datasets/demo --weights weights.csv --format json"),
)
@dataset_argument
@click.option(
    "--weights",
    type=FILE,
    metavar="OUT.csv",
    help="Write episode weights that make up for keeping only the successes.",
)
@format_option()
def command(dataset: str, weights: Path | None, output_format: str) -> None:
    """Say which attempts failed, and which randomized parameters go with failure.

    It also shows the parts of each range that have no episode, because the attempts there failed.
    """
    with opened(dataset) as data:
        result = data.triage(weights=weights)
    wrote(weights)
    report(result, output_format, triage_text(data.catalog, dataset, result))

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
    "--weights", type=FILE, metavar="OUT.csv", help="Write episode weights that undo the selection effect."
)
@format_option()
def command(dataset: str, weights: Path | None, output_format: str) -> None:
    """Say what failed, and which parameters go with failure."""
    with opened(dataset) as data:
        result = data.triage(weights=weights)
    wrote(weights)
    report(result, output_format, triage_text(data.catalog, dataset, result))

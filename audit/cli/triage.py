from pathlib import Path

import click

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.cli.options import FILE, dataset_argument, examples, format_option, report
from dr_audit.audit.reports.triage import triage_text
from dr_audit.audit.text import printable
from dr_audit.audit.triage import triage
from dr_audit.audit.triage.weights import WEIGHTS_FILE, write_weights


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
    if weights:
        WEIGHTS_FILE.require_writable(weights)
    catalog = open_catalog(dataset)
    result = triage(catalog)
    if weights:
        write_weights(weights, result.weights)
        click.echo(f"wrote {printable(str(weights))}", err=True)
    report(result.report, output_format, triage_text(catalog, dataset, result.report))

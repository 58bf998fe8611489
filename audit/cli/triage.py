from pathlib import Path

import click
import pyarrow.csv

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.cli.options import FILE, dataset_argument, examples, format_option, report
from dr_audit.audit.errors import AuditError
from dr_audit.audit.reports.triage import triage_text
from dr_audit.audit.text import printable
from dr_audit.audit.triage import triage
from dr_audit.schemas.files import atomic_write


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
    if weights and weights.suffix.lower() != ".csv":
        raise AuditError(f"cannot write {weights}: name a .csv file")
    catalog = open_catalog(dataset)
    result = triage(catalog)
    if weights:
        if not len(result.weights):
            raise AuditError("there are no episodes to weight")
        weights.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(weights) as file:
            pyarrow.csv.write_csv(result.weights, file)
        click.echo(f"wrote {printable(str(weights))}", err=True)
    report(result.report, output_format, triage_text(catalog, dataset, result.report))

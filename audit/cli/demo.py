import json
import shlex
from pathlib import Path

import click

from dr_audit.audit.api.dataset import AuditedDataset
from dr_audit.audit.api.samples import SAMPLES, copy_samples
from dr_audit.audit.cli.inspect import inspect
from dr_audit.audit.cli.options import FOLDER, examples, format_option
from dr_audit.audit.foundation.text import printable


@click.command("demo", epilog=examples("demo", "demo --copy-to datasets"))
@click.option(
    "--copy-to",
    type=FOLDER,
    metavar="DIR",
    help="Copy every sample dataset into DIR instead. Nothing is overwritten.",
)
@format_option()
def command(copy_to: Path | None, output_format: str) -> None:
    """Browse a sample dataset, or copy the samples into a folder."""
    if copy_to is None:
        inspect(AuditedDataset(SAMPLES / "demo", config=False), output_format)
        return
    copies = copy_samples(copy_to)
    paths = [str(path) for path in copies]
    click.echo(
        json.dumps({"datasets": paths}) if output_format == "json" else "\n".join(map(printable, paths))
    )
    click.echo(
        printable(f"Next: dr-audit inspect {shlex.quote(str(copies[0].with_name('l11_banana_dr')))}"),
        err=True,
    )

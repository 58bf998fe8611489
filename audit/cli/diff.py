import sys
from pathlib import Path

import click

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.cli.options import FILE, examples, format_option, report
from dr_audit.audit.dataset.info import INFO_PATH
from dr_audit.audit.diff import diff_datasets, diff_deployment
from dr_audit.audit.diff.deployment import POLICY_CONFIG
from dr_audit.audit.diff.sheet import write_side_by_side
from dr_audit.audit.errors import AuditError
from dr_audit.audit.frames.image_file import IMAGE_FILE
from dr_audit.audit.reports.diff import diff_text
from dr_audit.audit.reports.progress import progress_bar
from dr_audit.audit.text import printable


@click.command(
    "diff",
    epilog=examples(
        "diff datasets/baseline datasets/randomized --frames changes.png",
        "diff datasets/walk deploy/contract.json",
        "diff datasets/walk outputs/pretrained_model/config.json",
    ),
)
@click.argument("a", type=click.Path(readable=False))
@click.argument("b", type=click.Path(readable=False))
@click.option("--frames", type=FILE, metavar="OUT.png", help="Also write episodes that differ, side by side.")
@click.option("--quick", is_flag=True, help="Where a video's bytes differ, decode a few frames, not all.")
@format_option()
def command(a: str, b: str, frames: Path | None, quick: bool, output_format: str) -> None:
    """Compare a dataset with another, a contract file or a policy's config.

    A is a dataset. Episodes are matched by content, not by index.

    Exit status: 0 the same, 1 different, 2 could not compare what it should have.
    """
    if _deployment_file(a):
        raise AuditError(f"{a} is not a dataset, as A must be; give a contract or a policy's config as B")
    file = _deployment_file(b)
    if file and frames:
        raise AuditError(f"--frames needs two datasets, and {b} is not one")
    if frames:
        IMAGE_FILE.require_writable(frames)
    ours = open_catalog(a)
    if file:
        diff = diff_deployment(ours, file)
    else:
        theirs = open_catalog(b)
        with progress_bar() as progress:
            diff = diff_datasets(ours, theirs, quick=quick, progress=progress)
    report(diff, output_format, diff_text(diff))
    if frames and diff.episodes:
        write_side_by_side(frames, ours.dataset, theirs.dataset, diff.episodes)
        click.echo(f"wrote {printable(str(frames))}", err=True)
    sys.exit(diff.exit_status)


def _deployment_file(name: str) -> Path | None:
    path = Path(name).expanduser()
    if path.is_dir():
        is_policy = (path / POLICY_CONFIG).is_file() and not (path / INFO_PATH).exists()
        return path / POLICY_CONFIG if is_policy else None
    return path if path.exists() or path.suffix.lower() == ".json" else None

import sys
from pathlib import Path

import click

from dr_audit.audit.analyses.diff.deployment import deployment_file
from dr_audit.audit.cli.options import FILE, examples, format_option, opened, report, wrote
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.reports.diff import diff_text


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
@click.option(
    "--frames",
    type=FILE,
    metavar="OUT.png",
    help="Also save a picture of episodes that differ, side by side.",
)
@click.option(
    "--quick", is_flag=True, help="If two videos' bytes differ, compare only a few of their frames."
)
@format_option()
def command(a: str, b: str, frames: Path | None, quick: bool, output_format: str) -> None:
    """Compare a dataset with another dataset, a contract file or a policy.

    A is a dataset. B is a dataset, a file like the one that `contract` prints, or a LeRobot policy's
    config.json. Episodes are matched by their content, so renumbering them changes nothing.

    The exit status is 0 if the two are the same, 1 if they differ, and 2 if they could not be fully compared.
    """
    if deployment_file(a):
        raise AuditError(f"{a} is not a dataset, as A must be; give a contract or a policy's config as B")
    with opened(a) as data:
        diff = data.diff(b, quick=quick, frames=frames)
    report(diff, output_format, diff_text(diff))
    wrote(frames if diff.episodes else None)
    sys.exit(diff.exit_status)

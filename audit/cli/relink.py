import sys
from collections.abc import Sequence
from pathlib import Path

import click

from dr_audit.audit.cli.options import dataset_argument, examples, format_option, report
from dr_audit.audit.errors import AuditError
from dr_audit.audit.relink import RelinkReport, apply_plan, plan_relink
from dr_audit.audit.relink.report import relink_text
from dr_audit.audit.reports.progress import progress_bar


@click.command(
    "relink",
    epilog=examples(
        "relink datasets/banana --from datasets/banana_old",
        "relink datasets/merged --from datasets/monday --from datasets/tuesday",
    ),
)
@dataset_argument
@click.option(
    "--from",
    "originals",
    type=click.Path(readable=False),
    metavar="ORIGINAL",
    multiple=True,
    help="A dataset that DATASET was made from, with its provenance. It is only read. Repeatable.",
)
@click.option("--dry-run", is_flag=True, help="Match and report, but write nothing.")
@format_option()
def command(dataset: str, originals: tuple[str, ...], dry_run: bool, output_format: str) -> None:
    """Restore provenance after a delete, split, merge or conversion.

    Episodes are matched to attempts by their values and frames. Failed attempts, their clips and labels
    come along.

    Exit status: 0 every episode was matched, 1 some were not, 2 could not do the job.
    """
    result = relink(dataset, originals, dry_run=dry_run)
    report(result, output_format, relink_text(result, dry_run=dry_run))
    sys.exit(result.exit_status)


def relink(dataset: str | Path, originals: Sequence[str | Path], *, dry_run: bool = False) -> RelinkReport:
    """Here, since only the CLI may take the recorder's lock."""
    from dr_audit.recorder.locks import AlreadyRecordingError, sole_recorder

    with progress_bar() as progress:
        plan = plan_relink(dataset, originals, progress)
        if dry_run or not plan.runs:
            return plan.report
        try:
            with sole_recorder(plan.target.dataset.root):
                return apply_plan(plan, progress)
        except AlreadyRecordingError as error:
            raise AuditError(f"a recorder or another relink is writing to {dataset}") from error

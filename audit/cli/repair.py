import click

from dr_audit.audit.analyses.repair import RepairReport
from dr_audit.audit.api.dataset import AuditedDataset
from dr_audit.audit.cli.options import dataset_argument, examples, format_option, report
from dr_audit.audit.reports.progress import ProgressBar
from dr_audit.audit.reports.repair import outcome_text, plan_text


@click.command("repair", epilog=examples("repair datasets/banana --dry-run", "repair datasets/banana"))
@dataset_argument
@click.option("--dry-run", is_flag=True, help="Say what would be done, but write nothing.")
@format_option()
def command(dataset: str, dry_run: bool, output_format: str) -> None:
    """Make a dataset load and resume again after a crash.

    Every whole episode stays. Unfinished files and leftover rows are set aside inside the dataset, never
    deleted, and the totals, statistics and provenance are corrected. If it is cut off, run it again.

    The exit status is 0 if it is done or there was nothing to do, and 2 if the job could not be done.
    """

    def announce(plan: RepairReport) -> None:
        if output_format == "text":
            progress.hide()
            report(plan, output_format, plan_text(plan))

    with ProgressBar() as progress:
        result = AuditedDataset(dataset, progress=progress).repair(dry_run=dry_run, announce=announce)
    report(result, output_format, outcome_text(result))

import click

from dr_audit.audit.cli.options import dataset_argument, examples, format_option, report
from dr_audit.audit.errors import AuditError
from dr_audit.audit.repair import RepairReport, repair
from dr_audit.audit.repair.report import outcome_text, plan_text


@click.command("repair", epilog=examples("repair datasets/banana --dry-run", "repair datasets/banana"))
@dataset_argument
@click.option("--dry-run", is_flag=True, help="Say what would be done, but write nothing.")
@format_option()
def command(dataset: str, dry_run: bool, output_format: str) -> None:
    """Make a dataset load and resume again after a crash.

    Every whole episode stays. Unfinished files and leftover rows are set aside inside the dataset, never
    deleted, and the totals, statistics and provenance are corrected. If it is cut off, run it again.

    Exit status: 0 done or nothing to do, 2 could not do the job.
    """
    from dr_audit.recorder.locks import AlreadyRecordingError, sole_recorder

    def announce(plan: RepairReport) -> None:
        if output_format == "text":
            report(plan, output_format, plan_text(plan))

    try:
        result = repair(dataset, sole_recorder, dry_run=dry_run, announce=announce)
    except AlreadyRecordingError as error:
        raise AuditError(f"a recorder, a relink or another repair is writing to {dataset}") from error
    report(result, output_format, outcome_text(result))

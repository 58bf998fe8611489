import sys

import click

from dr_audit.audit.cli.options import dataset_argument, examples, format_option, opened, report
from dr_audit.audit.reports.relink import relink_text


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
    help="A dataset that DATASET was made from, which still has its provenance. It is only read. Repeatable.",
)
@click.option("--dry-run", is_flag=True, help="Match and report, but write nothing.")
@format_option()
def command(dataset: str, originals: tuple[str, ...], dry_run: bool, output_format: str) -> None:
    """Restore provenance after a LeRobot delete, split, merge or conversion.

    Those tools drop the record of seeds, random values and failed attempts. This copies it back from the
    originals, with the failures' video clips and your labels. Episodes are matched to attempts by their
    values and frames.

    The exit status is 0 if every episode was matched, 1 if some were not, and 2 if the job could not be done.
    """
    with opened(dataset) as data:
        result = data.relink(originals, dry_run=dry_run)
    report(result, output_format, relink_text(result, dry_run=dry_run))
    sys.exit(result.exit_status)

from typing import Any

import click

from dr_audit.audit.analyses.coverage import UNITS
from dr_audit.audit.analyses.coverage.report import BINS, MAX_BINS, SPARSE_BELOW
from dr_audit.audit.analyses.splits import SplitOptions
from dr_audit.audit.cli.options import (
    dataset_argument,
    examples,
    format_option,
    opened,
    report,
    split_options,
)
from dr_audit.audit.reports.coverage import coverage_text


@click.command(
    "coverage",
    epilog=examples(
        "coverage datasets/demo --by friction_ratio --by mass_ratios.011_banana --eval-split 0.25",
        "coverage datasets/pusht --by next.contact.x --by next.contact.y --where next.contact.touching",
    ),
)
@dataset_argument
@click.option(
    "--by",
    metavar="COLUMN",
    multiple=True,
    help="A column, or `SQL AS name`, for the horizontal axis. Give a second for the vertical axis.",
)
@click.option(
    "--count",
    type=click.Choice(UNITS),
    help="What to count. Default: frames for recorded values, attempts for outcomes, else episodes.",
)
@click.option("--where", metavar="SQL", help="Count only the rows that meet this condition.")
@click.option(
    "--bins",
    type=click.IntRange(1, MAX_BINS),
    multiple=True,
    metavar="N",
    help=f"The most bins to cut a range into. Give it twice to set each axis. "
    f"Default: as many as the data can fill, up to {BINS}.",
)
@click.option(
    "--sparse-below",
    type=click.IntRange(min=1),
    default=SPARSE_BELOW,
    show_default=True,
    metavar="N",
    help="Mark the cells that have fewer episodes, or attempts, than this.",
)
@split_options
@format_option()
def command(dataset: str, split_options: SplitOptions, output_format: str, **options: Any) -> None:
    """Map how much was recorded over one or two columns, and show the gaps.

    Without --by, it lists the columns that you can use.
    """
    with opened(dataset, split_options) as data:
        atlas = data.coverage(**options)
    report(atlas, output_format, coverage_text(atlas))

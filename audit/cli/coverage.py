import click

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.cli.options import dataset_argument, examples, format_option, report, split_options
from dr_audit.audit.coverage import UNITS, Unit, coverage, coverage_columns
from dr_audit.audit.coverage.atlas import BINS, MAX_BINS, SPARSE_BELOW
from dr_audit.audit.errors import AuditError
from dr_audit.audit.reports.coverage import coverage_text
from dr_audit.audit.settings import load_settings
from dr_audit.audit.splits import SplitOptions, resolve_split

_OFFERED = 60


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
    help="A column, or `SQL [AS name]`. Once or twice: across, then up.",
)
@click.option(
    "--count",
    "unit",
    type=click.Choice(UNITS),
    help="Default: frames for recorded values, attempts for outcomes, else episodes.",
)
@click.option("--where", metavar="SQL", help="Count only these rows.")
@click.option(
    "--bins",
    type=click.IntRange(1, MAX_BINS),
    multiple=True,
    metavar="N",
    help=f"The most bins of a range; twice, for each axis its own. Default: {BINS}.",
)
@click.option(
    "--sparse-below",
    type=click.IntRange(min=1),
    default=SPARSE_BELOW,
    show_default=True,
    metavar="N",
    help="A cell with fewer episodes, or attempts, has little recorded evidence.",
)
@split_options
@format_option()
def command(
    dataset: str,
    by: tuple[str, ...],
    unit: Unit | None,
    where: str | None,
    bins: tuple[int, ...],
    sparse_below: int,
    split_options: SplitOptions,
    output_format: str,
) -> None:
    """Count what was recorded over one or two columns: the support atlas."""
    catalog = open_catalog(dataset)
    if not by:
        columns = coverage_columns(catalog)
        more = f" and {len(columns) - _OFFERED:,} more" if columns[_OFFERED:] else ""
        raise AuditError(f"name a column with --by: {', '.join(columns[:_OFFERED])}{more}")
    split = resolve_split(catalog, load_settings()[0].split_options(split_options))
    atlas = coverage(catalog, by, unit, split=split, where=where, bins=bins, sparse_below=sparse_below)
    report(atlas, output_format, coverage_text(atlas))

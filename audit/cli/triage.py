from pathlib import Path

import click

from dr_audit.audit.analyses.splits import SplitOptions
from dr_audit.audit.cli.options import (
    FILE,
    dataset_argument,
    examples,
    format_option,
    opened,
    report,
    split_options,
    wrote,
)
from dr_audit.audit.reports.triage import triage_text


@click.command(
    "triage",
    epilog=examples(
        "triage datasets/demo",
        'triage datasets/demo --where "friction_ratio > 0.5"',
        "triage datasets/demo --weights weights.csv --format json",
    ),
)
@dataset_argument
@click.option("--where", metavar="SQL", help="Look only at these attempts.")
@click.option(
    "--weights",
    type=FILE,
    metavar="OUT.csv",
    help="Write weights for the training episodes that make up for keeping only the successes.",
)
@split_options
@format_option()
def command(
    dataset: str, where: str | None, weights: Path | None, split_options: SplitOptions, output_format: str
) -> None:
    """Say which attempts failed, and which randomized parameters go with failure.

    It also shows the parts of each range that have no episode, because the attempts there failed.
    """
    with opened(dataset, split_options) as data:
        result = data.triage(where=where, weights=weights)
    wrote(weights)
    catalog = data.catalog_for(where) if where else data.catalog_of_metadata
    report(result, output_format, triage_text(catalog, dataset, result))

from typing import Any

import click

from dr_audit.audit.analyses.splits import SplitOptions
from dr_audit.audit.analyses.summary import Summary
from dr_audit.audit.cli.options import (
    FILE,
    INDEX,
    dataset_argument,
    examples,
    format_option,
    opened,
    report,
    split_options,
    wrote,
)
from dr_audit.audit.reports.show import details_text, summary_text


@click.command(
    "show",
    epilog=examples(
        "show datasets/l11_banana_dr",
        "show datasets/l11_banana_dr --episode 2 --eval 1,3 --frames episode2.png",
    ),
)
@dataset_argument
@click.option("--episode", type=INDEX, metavar="N", help="Give the details of this episode.")
@click.option(
    "--attempt", type=INDEX, metavar="N", help="Give the details of this attempt, even if it was not saved."
)
@click.option(
    "--frames", type=FILE, metavar="OUT.png", help="Also save some of its frames in one labelled picture."
)
@split_options
@format_option()
def command(dataset: str, split_options: SplitOptions, output_format: str, **options: Any) -> None:
    """Print a dataset's summary, or one episode's or attempt's details."""
    with opened(dataset, split_options) as data:
        shown = data.show(**options)
    report(shown, output_format, summary_text(shown) if isinstance(shown, Summary) else details_text(shown))
    wrote(options["frames"])

import sys
from pathlib import Path
from typing import Any

import click

from dr_audit.audit.analyses.regions import parse_share
from dr_audit.audit.analyses.splits import SplitOptions
from dr_audit.audit.api.settings import settings_file
from dr_audit.audit.cli.options import (
    FILE,
    complete_rule,
    dataset_argument,
    examples,
    format_option,
    opened,
    split_options,
)
from dr_audit.audit.foundation.text import printable
from dr_audit.audit.reports import formats
from dr_audit.audit.reports.console import write
from dr_audit.audit.reports.verdict import verdict_of
from dr_audit.audit.sources.fingerprint import parse_fingerprint


@click.command(
    "check",
    epilog=examples(
        "check datasets/l11_banana_dr",
        "check datasets/l11_banana_dr --train 0,1 --eval 2,3 --claim held-out",
        "check datasets/l11_banana_dr --eval-split 0.5 --claim held-out --format github",
        "check datasets/l11_banana_dr --format html > report.html",
    ),
)
@dataset_argument
@split_options
@click.option("--quick", is_flag=True, help="Do not read any video.")
@click.option("--deep", is_flag=True, help="Decode every frame, instead of a few of each episode.")
@click.option("--cluster", metavar="ADDRESS", help="Decode the videos on this Dask scheduler's workers.")
@click.option(
    "--fail-on",
    type=click.Choice(["error", "warning"]),
    help="The mildest kind of finding that fails the check. Default: error.",
)
@click.option(
    "--ignore",
    metavar="RULE",
    multiple=True,
    shell_complete=complete_rule,
    help="Do not fail on this rule's findings. Repeatable.",
)
@click.option(
    "--expect",
    metavar="FINGERPRINT",
    type=parse_fingerprint,
    help="Fail unless the dataset still has this hash, from `show`. It reads every file, even with --quick.",
)
@click.option(
    "--require",
    type=(str, parse_share),
    metavar="SQL SHARE",
    multiple=True,
    help='Fail unless this share of the episodes meets a condition: "friction_ratio < 0.8" 10%. Repeatable.',
)
@click.option(
    "--require-frames",
    type=(str, parse_share),
    metavar="SQL SHARE",
    multiple=True,
    help="Like --require, but for a share of the frames.",
)
@click.option(
    "--config", type=FILE, help="The settings file. Default: the nearest dr-audit.toml or pyproject.toml."
)
@format_option(*formats.names())
def command(
    dataset: str, split_options: SplitOptions, config: Path | None, output_format: str, **options: Any
) -> None:
    """Check for damage, faulty randomization, and leaks between train and eval.

    To test for leaks, name the two sides and give a --claim. `dr-audit explain` lists the rules.

    The exit status is 0 for a pass, 1 if there is a finding as severe as --fail-on, and 2 if the job could
    not be done or the claim could not be verified.
    """
    if source := settings_file(config):
        click.echo(f"using the settings in {printable(str(source))}", err=True)
    with opened(dataset, split_options, config, slow=options["deep"]) as data:
        result = data.check(**options)
        output = formats.output(output_format, verdict_of(result, data))
    write(output)
    sys.exit(result.exit_status)

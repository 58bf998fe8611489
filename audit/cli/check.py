import sys
from dataclasses import replace
from pathlib import Path

import click

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.check import Waiver, check
from dr_audit.audit.cli.options import (
    FILE,
    complete_rule,
    dataset_argument,
    examples,
    format_option,
    report,
    split_options,
)
from dr_audit.audit.findings import Severity
from dr_audit.audit.identity import parse_fingerprint
from dr_audit.audit.regions import Region, parse_share
from dr_audit.audit.reports import check_ci
from dr_audit.audit.reports.check_text import check_text
from dr_audit.audit.reports.console import reader_may_leave
from dr_audit.audit.reports.progress import progress_bar
from dr_audit.audit.rules import Audit
from dr_audit.audit.rules.rule import known_rule
from dr_audit.audit.settings import load_settings
from dr_audit.audit.splits import SplitOptions, resolve_split
from dr_audit.audit.text import printable

_CI_FORMATS = {"junit": check_ci.junit, "github": check_ci.github, "markdown": check_ci.markdown}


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
@click.option("--quick", is_flag=True, help="Touch no video.")
@click.option("--deep", is_flag=True, help="Decode every frame, not a few of each episode.")
@click.option("--cluster", metavar="ADDRESS", help="Decode on this Dask scheduler's workers, not here.")
@click.option(
    "--fail-on",
    type=click.Choice(["error", "warning"]),
    help="The least severity that fails. Default: error.",
)
@click.option(
    "--ignore", metavar="RULE", multiple=True, shell_complete=complete_rule, help="Waive a rule. Repeatable."
)
@click.option(
    "--expect",
    metavar="FINGERPRINT",
    type=parse_fingerprint,
    help="Fail unless the dataset has this fingerprint, from `show`. Reads every file, even with --quick.",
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
    help="The same, for a share of the frames.",
)
@click.option(
    "--config", type=FILE, help="The settings file. Default: the nearest dr-audit.toml or pyproject.toml."
)
@format_option(*_CI_FORMATS, "html")
def command(
    dataset: str,
    split_options: SplitOptions,
    quick: bool,
    deep: bool,
    cluster: str | None,
    fail_on: Severity | None,
    ignore: tuple[str, ...],
    expect: str | None,
    require: tuple[tuple[str, float], ...],
    require_frames: tuple[tuple[str, float], ...],
    config: Path | None,
    output_format: str,
) -> None:
    """Fail on leakage, bad provenance and damage: the gate for CI.

    Exit status: 0 passed, 1 findings at or above --fail-on, 2 could not do the job or verify the claim.
    """
    if quick and deep:
        raise click.UsageError("give --quick or --deep, not both")
    settings, source = load_settings(config)
    if source:
        click.echo(f"using the settings in {printable(str(source))}", err=True)
    ignored = [Waiver(known_rule(name).name, "--ignore") for names in ignore for name in names.split(",")]
    waivers = [*settings.waivers, *ignored]
    depth = "quick" if quick else "deep" if deep else settings.depth
    regions = (
        *settings.regions,
        *(Region(*each) for each in require),
        *(Region(*each, over="frames") for each in require_frames),
    )
    catalog = open_catalog(dataset)
    split = resolve_split(catalog, settings.split_options(split_options))
    with progress_bar(at_once=depth == "deep") as progress:
        audit = Audit(catalog, split, depth, progress, cluster, expect or settings.expect, regions)
        result = check(audit, fail_on or settings.fail_on, waivers)
    if output_format == "html":
        from dr_audit.audit.reports.html import check_page  # it brings triage, which is slow to load

        with progress_bar() as progress:
            page = check_page(replace(audit, progress=progress), result)
        with reader_may_leave():
            click.echo(page)
    elif output_format in _CI_FORMATS:
        with reader_may_leave():
            click.echo(_CI_FORMATS[output_format](result))
    else:
        report(result, output_format, check_text(result))
    sys.exit(result.exit_status)

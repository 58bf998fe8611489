from pathlib import Path

import click

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.cli.options import (
    FILE,
    claim_option,
    dataset_argument,
    examples,
    format_option,
    group_option,
    hold_out_option,
    report,
)
from dr_audit.audit.reports.console import emit, heading
from dr_audit.audit.reports.progress import progress_bar
from dr_audit.audit.reports.split import split_commands, split_text
from dr_audit.audit.splits import Claim
from dr_audit.audit.splits.plan import DEFAULT_EVAL_FRACTION, plan_split
from dr_audit.audit.splits.save import require_writable, save_split
from dr_audit.audit.text import printable


@click.command(
    "split",
    epilog=examples(
        "split datasets/l11_banana_dr --claim held-out --eval-fraction 0.5 --output split.json",
        'split datasets/l11_banana_dr --hold-out "friction_ratio > 1.15" --output split.json',
    ),
)
@dataset_argument
@claim_option
@click.option(
    "--eval-fraction",
    type=float,
    default=DEFAULT_EVAL_FRACTION,
    show_default=True,
    metavar="F",
    help="The share of episodes to evaluate on. With --hold-out, the range decides.",
)
@group_option
@hold_out_option
@click.option("--output", type=FILE, required=True, help="The split file. Its statistics go beside it.")
@format_option()
def command(
    dataset: str,
    claim: Claim | None,
    eval_fraction: float,
    group: str | None,
    hold_out: str | None,
    output: Path,
    output_format: str,
) -> None:
    """Plan a split that passes check, and say how to train on it."""
    catalog = open_catalog(dataset)
    require_writable(catalog, output)
    with progress_bar() as progress:
        plan = plan_split(catalog, claim, eval_fraction, group, hold_out, progress)
    saved = save_split(catalog, plan.split, output, plan.notes)
    report(saved, output_format, split_text(saved))
    if output_format == "text":
        for title, lines in split_commands(saved).items():
            emit(heading(title))
            # Not through Rich, which would break a long command into lines that cannot be pasted.
            click.echo("\n".join(f"  {printable(line)}" for line in lines))

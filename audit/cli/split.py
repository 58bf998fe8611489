from typing import Any, get_args

import click

from dr_audit.audit.analyses.splits.plan import DEFAULT_EVAL_FRACTION
from dr_audit.audit.analyses.splits.planner import NewTo
from dr_audit.audit.cli.options import (
    FILE,
    claim_option,
    dataset_argument,
    examples,
    format_option,
    group_option,
    hold_out_option,
    opened,
    report,
)
from dr_audit.audit.foundation.text import printable
from dr_audit.audit.reports.console import emit, heading
from dr_audit.audit.reports.split import split_commands, split_text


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
    metavar="F",
    help=f"The share of episodes to evaluate on. Default: {DEFAULT_EVAL_FRACTION}. "
    "With --hold-out, the range decides.",
)
@group_option
@hold_out_option
@click.option(
    "--output",
    type=FILE,
    required=True,
    help="The split file to write. The training episodes' statistics go beside it.",
)
@click.option(
    "--keep", type=FILE, help="An earlier split whose episodes stay on their sides. Default: --output."
)
@click.option(
    "--new-to",
    type=click.Choice(get_args(NewTo)),
    default="both",
    show_default=True,
    help="The side for episodes that the earlier split did not have.",
)
@click.option(
    "--fresh", is_flag=True, help="Ignore the earlier split, and say how many episodes change sides."
)
@click.option(
    "--exclude", metavar="SQL", help="Keep these episodes off both sides, such as \"label = 'bad'\"."
)
@click.option(
    "--include-failures",
    is_flag=True,
    help="Also place episodes that are recorded as failures.",
)
@format_option()
def command(dataset: str, output_format: str, **options: Any) -> None:
    """Divide the episodes into train and eval sides, with no leak between them.

    It also prints the lerobot-train flags that select the split. If --output is already a split of this
    dataset, the episodes that it placed stay on their sides.
    """
    with opened(dataset) as data:
        saved = data.split(**options)
    report(saved, output_format, split_text(saved))
    if output_format == "text":
        for title, lines in split_commands(saved).items():
            emit(heading(title))
            # Not through Rich, which would break a long command into lines that cannot be pasted.
            click.echo("\n".join(f"  {printable(line)}" for line in lines))

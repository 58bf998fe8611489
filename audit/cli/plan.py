from pathlib import Path
from typing import Any

import click

from dr_audit.audit.analyses.splits import SplitOptions
from dr_audit.audit.cli.options import (
    FILE,
    dataset_argument,
    examples,
    format_option,
    opened,
    report,
    rollout_roles_option,
    rollout_seed_option,
    split_options,
)
from dr_audit.audit.reports.plan import plan_text


@click.command(
    "plan",
    epilog=examples(
        "plan datasets/demo --episodes 20 --output plan.json",
        "plan datasets/demo --split split.json --rollouts rollouts/act --episodes 20 --output plan.json",
    ),
)
@dataset_argument
@click.option(
    "--rollouts",
    metavar="[NAME=]ROLLOUTS",
    multiple=True,
    help="A policy's rollouts, as eval takes them. Without any, the plan fills the gaps in coverage.",
)
@click.option(
    "--episodes", type=click.IntRange(min=1), required=True, metavar="N", help="How many to collect."
)
@click.option("--output", type=FILE, required=True, help="The plan file.")
@rollout_seed_option
@rollout_roles_option
@split_options
@format_option()
def command(
    dataset: str,
    output: Path,
    roles: dict[str, str],
    split_options: SplitOptions,
    output_format: str,
    **options: Any,
) -> None:
    """Say where to collect the next episodes, and save that as a plan.

    `dr-audit record --plan` or `dr_audit.recorder.Plan` carries it out.
    """
    with opened(dataset, split_options) as data:
        result = data.plan(output=output, map=roles, **options)
    report(result, output_format, plan_text(dataset, output, result))

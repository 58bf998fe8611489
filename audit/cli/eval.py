import sys
from pathlib import Path

import click

from dr_audit.audit.analyses.splits import SplitOptions
from dr_audit.audit.api.evaluation import evaluation
from dr_audit.audit.cli.options import (
    FILE,
    examples,
    format_option,
    rollout_roles_option,
    rollout_seed_option,
    split_options,
)
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.reports import formats
from dr_audit.audit.reports.console import write
from dr_audit.audit.reports.evaluation import eval_verdict
from dr_audit.audit.reports.progress import ProgressBar


@click.command(
    "eval",
    epilog=examples(
        "eval act=outputs/act/eval_info.json diffusion=outputs/diffusion/eval_info.json --seed 1000",
        "eval rollouts --trained-on datasets/demo --inspect",
        "eval old.csv new.csv --baseline old --format markdown",
    ),
)
@click.argument(
    "rollouts", metavar="[NAME=]ROLLOUTS...", nargs=-1, required=True, type=click.Path(readable=False)
)
@click.option(
    "--trained-on",
    type=click.Path(readable=False),
    metavar="DATASET",
    help="The training data, which gives each weak region its cause and shows leaks.",
)
@click.option("--baseline", metavar="NAME", help="Fail if another policy is shown to be worse than this one.")
@rollout_seed_option
@rollout_roles_option
@split_options
@click.option("--config", type=FILE, help="The settings file for --trained-on. Default: the nearest.")
@click.option("--inspect", is_flag=True, help="Browse the result and the rollouts in the terminal.")
@format_option(*formats.names())
def command(
    rollouts: tuple[str, ...],
    trained_on: str | None,
    baseline: str | None,
    seed: int | None,
    roles: dict[str, str],
    split_options: SplitOptions,
    config: Path | None,
    inspect: bool,
    output_format: str,
) -> None:
    """Compare policies by their rollouts, and find where each is weak and why.

    ROLLOUTS is a recorder's folder, a log of lerobot-eval, vla-eval, Isaac Lab Arena or RoboLab, or a table.
    Several with one NAME are training seeds of one policy. The split options apply to --trained-on.

    Exit status: 0 passed, 1 a leak or a policy worse than --baseline, 2 could not do the job.
    """
    if inspect:
        from dr_audit.tui.launch import has_terminal, launch

        if not has_terminal():
            raise AuditError("--inspect needs a terminal")
    with ProgressBar() as progress:
        result = evaluation(
            rollouts, trained_on, split_options, config or True, progress, baseline, seed, roles
        )
    if inspect and (status := launch(result)):
        sys.exit(status)
    write(formats.output(output_format, eval_verdict(result.report, result)))
    sys.exit(result.report.exit_status)

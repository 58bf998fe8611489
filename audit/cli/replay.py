import sys
from contextlib import ExitStack
from pathlib import Path

import click

from dr_audit.audit.analyses.replay import TOLERANCE, replaying
from dr_audit.audit.analyses.replay.report import MOST_TRIALS
from dr_audit.audit.api.dataset import AuditedDataset
from dr_audit.audit.cli._collector import simulator_terminal
from dr_audit.audit.cli.options import FOLDER, INDEX, dataset_argument, examples, format_option, report
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import printable
from dr_audit.audit.reports.replay import replay_text


@click.command(
    "replay",
    epilog=examples(
        "replay datasets/demo --attempt 6",
        "replay datasets/demo --attempt 6 --set friction_ratio=1.0",
        "replay datasets/demo --attempt 6 --explain",
    ),
)
@dataset_argument
@click.option("--attempt", type=INDEX, metavar="N", required=True, help="The attempt to rerun.")
@click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    help="Also rerun it with this random value replaced. Repeatable.",
)
@click.option(
    "--explain",
    is_flag=True,
    help="Undo the randomization of one suspect parameter at a time, to see which flips the outcome.",
)
@click.option(
    "--max-trials",
    type=click.IntRange(min=1),
    default=MOST_TRIALS,
    show_default=True,
    metavar="N",
    help="How many parameters --explain may try.",
)
@click.option(
    "--tolerance",
    type=click.FloatRange(min=0, max=1e9),
    default=TOLERANCE,
    show_default=True,
    metavar="GAP",
    help="How far any value of the trajectory may be from its record.",
)
@click.option("--output", type=FOLDER, help="Keep the reruns, as datasets in this new folder.")
@click.option("--no-tui", is_flag=True, help="Only print the result, even in a terminal.")
@format_option()
def command(
    dataset: str,
    attempt: int,
    settings: tuple[str, ...],
    explain: bool,
    max_trials: int,
    tolerance: float,
    output: Path | None,
    no_tui: bool,
    output_format: str,
) -> None:
    """Rerun an attempt, as recorded or with a change, to confirm a cause.

    It needs the simulator that recorded the attempt. The dataset is not changed.

    The exit status is 0 if the unchanged rerun matches its record, 1 if it does not, and 2 if the attempt
    cannot be rerun.
    """
    from dr_audit.tui.launch import Beside, Start, has_terminal, launch

    data = AuditedDataset(dataset, config=False)
    values = dict(map(_assignment, settings))
    with ExitStack() as stack:
        with simulator_terminal(f"Replaying attempt {attempt}", verbose=False) as say:
            asked = attempt, values, explain, max_trials, tolerance, output
            result = stack.enter_context(replaying(data.catalog, *asked, lambda line: say(printable(line))))
        report(result.report, output_format, replay_text(result.report, explain))
        status = 0 if result.report.matches else 1
        if output_format == "text" and not no_tui and has_terminal():
            beside = Beside(result.shown.catalog, result.shown.attempt, result.title)
            status = launch(Start(data, data.read(), attempt, beside)) or status
    sys.exit(status)


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise AuditError(f"--set takes NAME=VALUE, not {text}")
    return name, value

import math
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from dr_audit.audit.catalog import Catalog, open_catalog
from dr_audit.audit.cli._collector import simulator_terminal
from dr_audit.audit.cli.options import FOLDER, INDEX, dataset_argument, examples, format_option, report
from dr_audit.audit.errors import AuditError
from dr_audit.audit.replay import TOLERANCE, replay
from dr_audit.audit.replay.report import MOST_TRIALS
from dr_audit.audit.reports.replay import replay_text
from dr_audit.audit.text import printable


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
@click.option("--set", "settings", metavar="NAME=VALUE", multiple=True, help="Replace a draw. Repeatable.")
@click.option(
    "--explain", is_flag=True, help="Return each suspect to nominal in turn, to see which flips it."
)
@click.option(
    "--max-trials",
    type=click.IntRange(min=1),
    default=MOST_TRIALS,
    show_default=True,
    metavar="N",
    help="How many suspects --explain may try.",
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

    The dataset is not changed. Exit status: 0 if the unchanged rerun matches its record, 1 if not, 2 if it
    cannot be rerun.
    """
    from dr_audit.tui.launch import Beside, Start, has_terminal, launch

    if settings and explain:
        raise click.UsageError("give --set or --explain, not both")
    if math.isnan(tolerance):
        raise click.UsageError("--tolerance must be a number")
    catalog = open_catalog(dataset)
    overrides = dict(_override(catalog, text) for text in settings)
    with ExitStack() as stack:
        folder = (
            _new_folder(output, catalog) if output else stack.enter_context(tempfile.TemporaryDirectory())
        )
        with simulator_terminal(f"Replaying attempt {attempt}", verbose=False) as say:
            result = replay(
                catalog,
                attempt,
                Path(folder),
                overrides,
                explain=explain,
                tolerance=tolerance,
                most_trials=max_trials,
                progress=lambda line: say(printable(line)),
            )
        report(result.report, output_format, replay_text(result.report, explain))
        status = 0 if result.report.matches else 1
        if output_format == "text" and not no_tui and has_terminal():
            beside = Beside(result.shown.catalog, result.shown.attempt, result.title)
            status = launch(Start(catalog, attempt=attempt, beside=beside)) or status
    sys.exit(status)


def _override(catalog: Catalog, text: str) -> tuple[str, float | str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise AuditError(f"--set takes NAME=VALUE, not {text}")
    parameter = next((each for each in catalog.parameters if each.name == name), None)
    if parameter and parameter.is_categorical:
        return name, value
    try:
        if math.isfinite(number := float(value)):
            return name, number
    except ValueError:
        if parameter is None:  # the replayer may know more parameters than were drawn
            return name, value
    raise AuditError(f"{name} takes a finite number, not {value}")


def _new_folder(output: Path, catalog: Catalog) -> Path:
    if output.resolve().is_relative_to(catalog.dataset.root):
        raise AuditError(f"--output {output} is inside the dataset, which a replay never changes")
    if output.exists() and any(output.iterdir()):
        raise AuditError(f"--output {output} is not empty")
    output.mkdir(parents=True, exist_ok=True)
    return output

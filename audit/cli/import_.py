import sys
from pathlib import Path

import click

from dr_audit.audit.api.dataset import import_
from dr_audit.audit.cli.options import FILE, dataset_argument, examples, format_option, parse_roles, report
from dr_audit.audit.reports.importing import import_text
from dr_audit.audit.reports.progress import ProgressBar


@click.command(
    "import",
    epilog=examples(
        "import datasets/mine --from attempts.csv --map seed=rng",
        "import datasets/mine --from demos/trajectory.h5",
        "import datasets/mine --as pixels",
    ),
)
@dataset_argument
@click.option(
    "--from",
    "sources",
    type=click.Path(readable=False),
    metavar="SOURCE",
    multiple=True,
    help="A file or folder that says what the attempts were. It is only read. Repeatable. Default: DATASET.",
)
@click.option(
    "--as",
    "kind",
    metavar="KIND",
    help="What SOURCE is: table, columns, pixels, or a pipeline such as maniskill. Default: recognized.",
)
@click.option(
    "--map",
    "roles",
    metavar="ROLE=COLUMN",
    multiple=True,
    callback=parse_roles,
    help="The column that holds episode_index, seed, outcome, failure_reason, frame_count, task or "
    "appearance_seed. Repeatable.",
)
@click.option("--declare", type=FILE, help="A TOML file that gives parameters a category and a distribution.")
@click.option("--dry-run", is_flag=True, help="Match and report, but write nothing.")
@format_option()
def command(
    dataset: str,
    sources: tuple[str, ...],
    kind: str | None,
    roles: dict[str, str],
    declare: Path | None,
    dry_run: bool,
    output_format: str,
) -> None:
    """Give a dataset provenance from what its own pipeline wrote down.

    Records are tied to episodes by their values, or else by the index that they state. DATASET may be a new
    folder, which then holds the attempts alone.

    Exit status: 0 every episode was tied, 1 some were not, 2 nothing was done.
    """
    with ProgressBar() as progress:
        result = import_(
            dataset, sources, kind=kind, map=roles, declare=declare, dry_run=dry_run, progress=progress
        )
    report(result, output_format, import_text(result, dry_run=dry_run))
    sys.exit(result.exit_status)

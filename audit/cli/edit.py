import sys

import click

from dr_audit.audit.analyses.relink.edit import edit_dataset
from dr_audit.audit.cli.options import dataset_argument, examples, format_option, report
from dr_audit.audit.foundation.text import printable
from dr_audit.audit.reports.progress import ProgressBar
from dr_audit.audit.reports.relink import relink_text


@click.command(
    "edit",
    epilog=examples(
        "edit datasets/banana -- lerobot-edit-dataset --repo_id local/banana "
        '--root "$PWD/datasets/banana" --new_root "$PWD/datasets/banana" '
        "--operation.type delete_episodes --operation.episode_indices '[0, 2]'"
    ),
)
@dataset_argument
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
@format_option()
def command(dataset: str, words: tuple[str, ...], output_format: str) -> None:
    """Run a command that edits a dataset in place, and keep its provenance.

    LeRobot's edit tools drop the record of seeds, random values and failed attempts. So DATASET is copied to
    a folder beside it, COMMAND runs, and the record, with its video clips and your labels, is restored from
    the copy. If COMMAND fails, the copy takes the dataset's place.

    The exit status is 0 if every episode was matched to its attempt, 1 if some were not (the copy then
    stays), and 2 if the job could not be done.
    """

    def say(line: str) -> None:
        progress.hide()  # COMMAND is about to write to the terminal
        click.echo(printable(line), err=True)

    # Not through `opened`: an edit that was cut short may have left no dataset.
    with ProgressBar() as progress:
        result = edit_dataset(dataset, words, progress, say)
    report(result, output_format, relink_text(result, dry_run=False))
    if result.kept_copy:
        say(f"not everything was carried over, so the dataset as it was stays in {result.kept_copy}")
    sys.exit(result.exit_status)

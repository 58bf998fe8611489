from pathlib import Path

import click

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.cli.options import (
    FILE,
    INDEX,
    dataset_argument,
    examples,
    format_option,
    report,
    split_options,
)
from dr_audit.audit.frames.contact_sheet import footage_tiles, write_contact_sheet
from dr_audit.audit.frames.image_file import IMAGE_FILE
from dr_audit.audit.identity import dataset_fingerprint
from dr_audit.audit.reports.progress import progress_bar
from dr_audit.audit.reports.show import story_text, story_title, summary_text
from dr_audit.audit.settings import load_settings
from dr_audit.audit.splits import SplitOptions, resolve_split
from dr_audit.audit.story import attempt_story, episode_story
from dr_audit.audit.summary import summarize
from dr_audit.audit.text import printable


@click.command(
    "show",
    epilog=examples(
        "show datasets/l11_banana_dr",
        "show datasets/l11_banana_dr --episode 2 --eval 1,3 --frames episode2.png",
    ),
)
@dataset_argument
@click.option("--episode", type=INDEX, metavar="N", help="Tell the story of this episode.")
@click.option("--attempt", type=INDEX, metavar="N", help="Tell the story of this attempt, kept or not.")
@click.option(
    "--frames", type=FILE, metavar="OUT.png", help="Also write its frames as a labelled contact sheet."
)
@split_options
@format_option()
def command(
    dataset: str,
    episode: int | None,
    attempt: int | None,
    frames: Path | None,
    split_options: SplitOptions,
    output_format: str,
) -> None:
    """Print a dataset's summary, or one episode's or attempt's story."""
    if episode is not None and attempt is not None:
        raise click.UsageError("give --episode or --attempt, not both")
    if frames and episode is None and attempt is None:
        raise click.UsageError("--frames needs --episode or --attempt")
    if frames:
        IMAGE_FILE.require_writable(frames)
    catalog = open_catalog(dataset)
    split = resolve_split(catalog, load_settings()[0].split_options(split_options))
    if episode is not None:
        story, footage = episode_story(catalog, episode, split)
    elif attempt is not None:
        story, footage = attempt_story(catalog, attempt, split)
    else:
        with progress_bar() as progress:
            summary = summarize(catalog, split, dataset_fingerprint(catalog.dataset, progress))
        report(summary, output_format, summary_text(summary))
        return
    report(story, output_format, story_text(story))
    if frames:
        tiles = footage_tiles(
            catalog.dataset, footage, story.attempt.failure_frame if story.attempt else None
        )
        title, details = story_title(story)
        write_contact_sheet(frames, [f"{catalog.dataset.name}: {title}", details], tiles)
        click.echo(f"wrote {printable(str(frames))}", err=True)

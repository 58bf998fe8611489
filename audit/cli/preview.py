"""`dr-audit preview`."""

from pathlib import Path

import click

from dr_audit.audit.cli._collector import (
    SpacedListsCommand,
    collector_errors,
    cpu_option,
    simulator_terminal,
    verbose_option,
)
from dr_audit.audit.cli.options import examples
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import printable
from dr_audit.audit.sources.frames.image_file import IMAGE_FILE, write_image

MOST_SEEDS = 63


@click.command(
    "preview",
    cls=SpacedListsCommand,
    context_settings={"show_default": True},
    epilog=examples("preview --seeds 0 1 2 --output-dir previews", "preview --seeds 0 1 --table-jitter 0.3"),
)
@click.option(
    "--output-dir", type=click.Path(path_type=Path), default=".", help="The folder for the picture."
)
@click.option(
    "--seeds",
    multiple=True,
    type=click.IntRange(0, 2**63),
    default=[0, 1, 2],
    metavar="SEED...",
    help="The appearance seeds to show. In `record`, each produces one scene's colours.",
)
@click.option(
    "--object-color", is_flag=True, help="Vary each object's colour, like record's --dr-object-color."
)
@click.option(
    "--table-jitter",
    type=float,
    help="Vary the table's colour by this much, like record's --dr-table-jitter.",
)
@click.option(
    "--fov-jitter", type=float, help="Vary the field of view by these degrees, like record's --dr-fov-jitter."
)
@click.option("--img-width", default=640, help="The width of each camera's picture, in pixels.")
@click.option("--img-height", default=360, help="The height of each camera's picture, in pixels.")
@cpu_option
@verbose_option
def command(
    output_dir: Path,
    seeds: tuple[int, ...],
    object_color: bool,
    table_jitter: float | None,
    fov_jitter: float | None,
    verbose: bool,
    **options: int | bool,
) -> None:
    """Render the randomized scenes of `record`, beside the unrandomized one.

    Only what you name is varied, so you can see one effect at a time. If you name nothing, it uses
    --object-color --table-jitter 0.15 --fov-jitter 2. It needs the Genesis simulator, from the sim extra.
    """
    from dr_audit.recorder.genesis.libraries import require_sim_extra
    from dr_audit.recorder.genesis.preview import montage
    from dr_audit.recorder.genesis.settings import CollectorError, Settings

    if len(seeds) > MOST_SEEDS:
        raise click.UsageError(f"a montage holds at most {MOST_SEEDS} seeds")
    if not object_color and table_jitter is None and fov_jitter is None:
        object_color, table_jitter, fov_jitter = True, 0.15, 2.0
    knobs = {"object_color": object_color, "table_jitter": table_jitter or 0, "fov_jitter": fov_jitter or 0}
    try:
        settings = Settings.checked(
            options | {"dr_appearance": True} | {f"dr_{k}": v for k, v in knobs.items()}
        )
    except CollectorError as error:
        raise AuditError(str(error).replace("--dr-", "--")) from None
    # Named by its knobs, so that previews of one knob each can share a folder.
    path = output_dir / ("-".join(["preview", *(name for name, value in knobs.items() if value)]) + ".png")
    IMAGE_FILE.require_writable(path)
    with collector_errors():
        require_sim_extra()
        output_dir.mkdir(parents=True, exist_ok=True)
        with simulator_terminal("rendering", verbose) as report:
            sheet = montage(settings, seeds, report)
    write_image(path, sheet)
    click.echo(printable(str(path)))

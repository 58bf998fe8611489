"""`dr-audit record`."""

import shlex
import sys
from pathlib import Path
from typing import Any

import click

from dr_audit.audit.cli._collector import (
    SpacedListsCommand,
    collector_errors,
    cpu_option,
    given,
    simulator_terminal,
    verbose_option,
)
from dr_audit.audit.cli.options import FILE, examples
from dr_audit.audit.foundation.text import count, printable


@click.command(
    "record",
    cls=SpacedListsCommand,
    context_settings={"show_default": True},
    epilog=examples(
        "record --output-dir datasets/fruit --episodes 4 --fps 5 --dr-appearance --dr-runtime",
        "record --output-dir datasets/fruit --resume --episodes 8",
        "record --output-dir datasets/fruit --plan plan.json",
    ),
)
@click.option(
    "--output-dir", type=click.Path(path_type=Path), required=True, help="The dataset folder to write."
)
@click.option("--overwrite", is_flag=True, help="Delete the dataset that is there.")
@click.option("--resume", is_flag=True, help="Continue the dataset that is there, with its settings.")
@click.option("--plan", type=FILE, help="Add what this file of `dr-audit plan` asks for.")
@click.option("--episodes", default=10, help="How many successes to keep.")
@click.option(
    "--max-attempts", type=int, help="Give up after this many attempts.  [default: 5 for each episode]"
)
@click.option("--seed", default=0, help="Attempt i draws its physics and positions from the seed SEED + i.")
@click.option(
    "--pick",
    multiple=True,
    default=["011_banana"],
    metavar="OBJECT...",
    help="The fruits to pick up: any of 011_banana, 014_lemon and 018_plum. Each attempt draws one.",
)
@click.option(
    "--keep-failures", is_flag=True, help="Save failures as episodes too, with FAILED before their task."
)
@click.option("--repo-id", default="local/pick_and_place", help="LeRobot's name for the dataset.")
@click.option("--fps", default=30, help="How many frames to record each second.")
@click.option("--img-width", default=640, help="The width of both cameras' frames, in pixels.")
@click.option("--img-height", default=360, help="The height of both cameras' frames, in pixels.")
@click.option(
    "--vcodec", default="libsvtav1", help="The video codec: h264, hevc, libsvtav1, or another of LeRobot's."
)
@click.option(
    "--keyframe-every",
    default=2,
    help="Frames between keyframes. More make videos smaller and seeking slower.",
)
@click.option("--depth", is_flag=True, help="Record each camera's depth as well.")
@click.option(
    "--dr-appearance",
    is_flag=True,
    help="Randomize the appearance, by rebuilding the scene for each group of episodes.",
)
@click.option(
    "--dr-seed", type=int, help="Group k draws its appearance from the seed DR_SEED + k.  [default: --seed]"
)
@click.option("--dr-rebuild-every", default=5, help="How many successes share one appearance.")
@click.option("--dr-object-color", is_flag=True, help="Draw each object's colour within its own HSV range.")
@click.option(
    "--dr-table-jitter", default=0.15, help="How far the table's red, green and blue may each move."
)
@click.option(
    "--dr-fov-jitter", default=0.0, help="How far each camera's field of view may move, in degrees."
)
@click.option(
    "--dr-runtime", is_flag=True, help="Randomize the physics and the world camera's pose for each attempt."
)
@click.option(
    "--dr-friction",
    nargs=2,
    type=float,
    default=(0.7, 1.3),
    metavar="LOW HIGH",
    help="The range of the factor on friction. All touching surfaces share one draw.",
)
@click.option(
    "--dr-mass",
    nargs=2,
    type=float,
    default=(0.8, 1.2),
    metavar="LOW HIGH",
    help="The range of the factor on each fruit's mass.",
)
@click.option("--dr-cam-pos", default=0.0, help="How far the world camera may move on each axis, in metres.")
@click.option(
    "--dr-cam-lookat",
    default=0.0,
    help="How far the point that it looks at may move on each axis, in metres.",
)
@cpu_option
@verbose_option
def command(
    output_dir: Path, overwrite: bool, resume: bool, plan: Path | None, verbose: bool, **options: Any
) -> None:
    """Record a simulated Franka arm putting fruit in a bowl.

    It writes a LeRobot dataset, with the seed, random values and outcome of every attempt. It needs the
    Genesis simulator, from the sim extra. The options that start with --dr- control domain randomization.

    Exit status 1 means that there were too few successes within --max-attempts. Everything that was recorded
    is kept, and Ctrl-C also leaves a valid dataset.
    """
    from dr_audit.recorder.genesis.collector import Collection
    from dr_audit.recorder.genesis.libraries import require_sim_extra

    if overwrite and (resume or plan):
        raise click.UsageError(f"--overwrite and {'--resume' if resume else '--plan'} exclude each other")
    folder = printable(shlex.quote(str(output_dir)))
    if plan:
        _record_plan(output_dir, folder, plan, given(options), verbose)
        return
    again = f"dr-audit record --resume --output-dir {folder}"
    with collector_errors():
        collection = Collection(output_dir, given(options), overwrite=overwrite, resume=resume)
        require_sim_extra()
        try:
            with simulator_terminal("recording", verbose) as report:
                collection.run(report)
        except KeyboardInterrupt:
            click.echo(f"Interrupted. To go on: {again}" if collection.started else "Interrupted.", err=True)
            raise
    settings = collection.settings
    click.echo(
        f"{count(collection.successes, 'success', 'successes')} in {count(collection.attempts, 'attempt')}. "
        f"To look at them: dr-audit inspect {folder}"
    )
    if collection.successes < settings.episodes:
        click.echo(
            f"Short of the {settings.episodes} asked for. To see why: dr-audit triage {folder}\n"
            f"To go on: {again} --max-attempts {2 * settings.attempt_limit}",
            err=True,
        )
        sys.exit(1)


def _record_plan(root: Path, folder: str, path: Path, settings: dict[str, Any], verbose: bool) -> None:
    from dr_audit.recorder import Plan
    from dr_audit.recorder.genesis.libraries import require_sim_extra
    from dr_audit.recorder.genesis.planned import PlannedCollection

    with collector_errors():
        collection = PlannedCollection(root, settings, plan := Plan(path))
        require_sim_extra()
        try:
            with simulator_terminal("recording", verbose) as report:
                collection.run(report)
        except KeyboardInterrupt:
            click.echo("Interrupted. To go on, give the same command again.", err=True)
            raise
    click.echo(
        f"{plan.episodes_made:,} of the plan's {count(plan.file.episodes, 'episode')}. "
        f"To look at them: dr-audit inspect {folder}"
    )
    for region in plan.short:
        click.echo(f"The seeds ran out where {printable(region.condition)}.", err=True)
    if plan.short:
        click.echo(f"To see why: dr-audit triage {folder}", err=True)
        sys.exit(1)

"""`dr-audit preview`: what appearance seeds look like, beside the scene without randomization."""

from collections.abc import Callable, Sequence
from contextlib import closing

from PIL import Image, ImageDraw, ImageFont

from dr_audit.recorder.genesis.randomization import Domain, draw, knobs, vector
from dr_audit.recorder.genesis.scene import CAMERAS, FIRST_BUILD_NOTE, SceneCache
from dr_audit.recorder.genesis.settings import Settings

_COLUMNS, _GAP = 4, 6


def montage(
    settings: Settings,
    seeds: Sequence[int],
    report: Callable[[str], None] = lambda line: None,
    scenes: SceneCache | None = None,
) -> Image.Image:
    """A labelled tile for the baseline and for each seed. Only what is drawn at build time differs."""
    all_knobs = knobs(settings)
    baseline = {knob.name: knob.nominal for knob in all_knobs}
    built = [knob for knob in all_knobs if knob.when == "build"]
    domains = {"baseline": baseline} | {
        f"appearance seed {seed}": baseline | draw(built, appearance_seed=seed, runtime_seed=0)
        for seed in seeds
    }
    report(FIRST_BUILD_NOTE)
    tiles = []
    with closing(scenes or SceneCache()) as scenes:
        for title, domain in domains.items():
            scene = scenes.get(settings, domain)
            scene.reset(domain)
            images = scene.images()
            tiles.append(_tile(title, _caption(domain), [Image.fromarray(images[name]) for name in CAMERAS]))
            report(f"[{len(tiles)}/{len(domains)}] {title}: {_caption(domain)}")

    width, height = (side + _GAP for side in tiles[0].size)
    columns, rows = min(len(tiles), _COLUMNS), -(-len(tiles) // _COLUMNS)
    sheet = Image.new("RGB", (columns * width + _GAP, rows * height + _GAP))
    for place, tile in enumerate(tiles):
        sheet.paste(tile, (place % _COLUMNS * width + _GAP, place // _COLUMNS * height + _GAP))
    return sheet


def _caption(domain: Domain) -> str:
    table = " ".join(f"{level:.2f}" for level in vector(domain, "table_color", "rgb"))
    fovs = ", ".join(f"{camera} {domain[f'camera_fov.{camera}']:.1f}°" for camera in CAMERAS)
    return f"table {table}; FOV {fovs}"


def _tile(title: str, caption: str, pictures: Sequence[Image.Image]) -> Image.Image:
    width, height = pictures[0].size
    line = max(8, width // 24)
    tile = Image.new("RGB", (width, 2 * line + height * len(pictures)))
    pen = ImageDraw.Draw(tile)
    pen.text((0, 0), title, "white", ImageFont.load_default(line * 0.8))
    pen.text((0, line), caption, "silver", ImageFont.load_default(line * 0.65))
    for row, picture in enumerate(pictures):
        tile.paste(picture, (0, 2 * line + row * height))
    return tile

"""Labelled frames at full resolution in one image: a row for each camera, a column for each moment."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.text import printable
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.frames.depth_scale import DepthScale, hatching
from dr_audit.audit.sources.frames.footage import Footage, camera_of, spread
from dr_audit.audit.sources.frames.image_file import write_image
from dr_audit.audit.sources.frames.source import FrameSource

_COLUMNS = 4
_GAP = 8
_LINE = 24
_MIN_WIDTH = 320
_LEGEND_WIDTH = 480
_BACKGROUND, _EMPTY, _INK = "#15181d", "#2a2f38", "#e8e8e8"


@dataclass(frozen=True)
class Tile:
    label: str
    content: Image.Image | str
    """A frame, or why there is none."""
    scale: DepthScale | None = None


def frame_tile(
    source: FrameSource, footage: Footage, key: str, frame: int, label: str, scale: DepthScale | None = None
) -> Tile:
    """Depth is shown in the footage's own scale, unless another is given."""
    try:
        picture = source.picture(footage, key, frame)
    except UnreadableError as error:
        return Tile(label, str(error))
    if scale and picture.scale:
        picture = replace(picture, scale=scale)
    image = Image.fromarray(picture.rgb)
    # By a whole factor, so that each pixel of a small frame stays a square of its own colour.
    zoom = max(_MIN_WIDTH // max(image.size), 1)
    return Tile(
        label,
        image.resize((zoom * image.width, zoom * image.height), Image.Resampling.NEAREST),
        picture.scale,
    )


def footage_tiles(dataset: Dataset, footage: Footage, include: int | None = None) -> list[list[Tile]]:
    """Evenly spread frames from the first to the last, and the frame `include`."""
    if footage.why_none:
        raise UnreadableError(f"there are no frames to write. {footage.why_none}")
    frames = set(spread(footage.frame_count, _COLUMNS))
    if include is not None and include < footage.frame_count:
        frames.add(include)
    with FrameSource(dataset) as source:

        def tile(key: str, frame: int) -> Tile:
            label = f"{camera_of(dataset, key).name}   frame {frame}   {frame / dataset.info.fps:.1f} s"
            return frame_tile(source, footage, key, frame, label)

        return [[tile(key, frame) for frame in sorted(frames)] for key in footage.camera_keys]


def write_contact_sheet(path: Path, title: Sequence[str], rows: Sequence[Sequence[Tile]]) -> None:
    tiles = [tile for row in rows for tile in row]
    if all(isinstance(tile.content, str) for tile in tiles):
        raise UnreadableError(
            f"there are no frames to write to {path}: {tiles[0].content if tiles else 'no cameras'}"
        )
    write_image(path, _compose(title, rows))


def _compose(title: Sequence[str], rows: Sequence[Sequence[Tile]]) -> Image.Image:
    pictures = [[tile.content for tile in row if isinstance(tile.content, Image.Image)] for row in rows]
    width = max(_MIN_WIDTH, *(picture.width for row in pictures for picture in row))
    heights = [max((p.height * _zoom(p, width) for p in row), default=5 * _LINE) for row in pictures]
    legends = [2 * _LINE * any(tile.scale for tile in row) for row in rows]
    top = _GAP + len(title) * _LINE
    size = (
        _GAP + max(map(len, rows)) * (width + _GAP),
        top + sum(legends) + sum(h + _LINE + _GAP for h in heights),
    )
    sheet = Image.new("RGB", size, _BACKGROUND)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    for number, line in enumerate(title):
        draw.text((_GAP, _GAP + number * _LINE), printable(line), _INK, font)
    for row, height, legend in zip(rows, heights, legends, strict=True):
        for column, tile in enumerate(row):
            left = _GAP + column * (width + _GAP)
            draw.text((left, top + 3), printable(tile.label), _INK, font)
            if isinstance(tile.content, str):
                draw.rectangle((left, top + _LINE, left + width - 1, top + _LINE + height - 1), _EMPTY)
                draw.text(
                    (left + _GAP, top + _LINE + _GAP),
                    textwrap.fill(printable(tile.content), width // 9),
                    _INK,
                    font,
                )
            else:
                zoomed = ImageOps.scale(tile.content, _zoom(tile.content, width), Image.Resampling.NEAREST)
                sheet.paste(zoomed, (left, top + _LINE))
            if tile.scale and all(earlier.scale != tile.scale for earlier in row[:column]):
                _draw_legend(sheet, tile.scale, left, top + _LINE + height + _GAP, min(width, _LEGEND_WIDTH))
        top += height + legend + _LINE + _GAP
    return sheet


def _zoom(picture: Image.Image, width: int) -> int:
    """A whole factor, so that each pixel of a small frame stays a square of its own colour."""
    return max(width // max(picture.size), 1)


def _draw_legend(sheet: Image.Image, scale: DepthScale, left: int, top: int, width: int) -> None:
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    height, swatch = _LINE // 2 + 2, 3 * _LINE
    length = width - swatch - 2 * _GAP
    sheet.paste(Image.fromarray(np.stack([scale.bar(length)] * height)), (left, top))
    for (share, label), anchor in zip(scale.ticks(3), ("la", "ma", "ra"), strict=True):
        draw.text((left + share * length, top + height + 2), label, _INK, font, anchor)
    sheet.paste(Image.fromarray(hatching(height, swatch, 5)), (left + width - swatch, top))
    draw.text((left + width - swatch // 2, top + height + 2), "no reading", _INK, font, "ma")

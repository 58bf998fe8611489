"""Pictures in block characters. Each cell takes the glyph and the two colours that fit its pixels best."""

from functools import lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.geometry import Size
from textual.strip import Strip

_CELL_WIDTH, _CELL_HEIGHT = 4, 8
# A cell is drawn flat unless two colours remove this much squared error. Flat runs are far cheaper to send.
_WORTH_A_GLYPH = 900.0


def _shapes() -> dict[str, NDArray[np.bool_]]:
    y, x = np.mgrid[:_CELL_HEIGHT, :_CELL_WIDTH]
    top, left = y < 4, x < 2
    quadrants = {"▘": top & left, "▝": top & ~left, "▖": ~top & left, "▗": ~top & ~left, "▚": top == left}
    lower = {glyph: y >= 7 - eighths for eighths, glyph in enumerate("▁▂▃▄▅▆▇")}
    return quadrants | lower | {glyph: x <= quarters for quarters, glyph in enumerate("▎▌▊")}


_GLYPHS = [*_shapes(), " "]
_MASKS = np.array([mask.ravel() for mask in _shapes().values()], np.float32)
_INKED = _MASKS.sum(axis=1)
_PIXELS = _CELL_WIDTH * _CELL_HEIGHT


def fitted(picture: tuple[int, int], room: Size, cell_aspect: float = 2.0) -> Size:
    """The most cells in `room` that keep the shape of a picture of this width and height."""
    columns_a_row = picture[0] / picture[1] * cell_aspect
    rows = max(min(room.height, round(room.width / columns_a_row)), 1)
    return Size(max(min(room.width, round(rows * columns_a_row)), 1), rows)


def block_lines(image: Image.Image, size: Size) -> list[Strip]:
    columns, rows = size
    samples = image.resize((columns * _CELL_WIDTH, rows * _CELL_HEIGHT), Image.Resampling.BOX)
    pixels = np.asarray(samples, np.float32).reshape(rows, _CELL_HEIGHT, columns, _CELL_WIDTH, 3)
    cells = pixels.transpose(0, 2, 4, 1, 3).reshape(-1, 3, _PIXELS)
    total = cells.sum(axis=2, keepdims=True)
    inked = cells @ _MASKS.T
    ink, paper = inked / _INKED, (total - inked) / (_PIXELS - _INKED)
    gain = ((ink - paper) ** 2).sum(axis=1) * _INKED * (_PIXELS - _INKED) / _PIXELS
    each, best = np.arange(len(cells)), gain.argmax(axis=1)
    flat = gain[each, best] < _WORTH_A_GLYPH
    mean = _packed(total[..., 0] / _PIXELS)
    drawn = np.column_stack(
        [
            np.where(flat, len(_GLYPHS) - 1, best),
            np.where(flat, mean, _packed(ink[each, :, best])),
            np.where(flat, mean, _packed(paper[each, :, best])),
        ]
    )
    return [
        Strip(
            [
                Segment(_GLYPHS[glyph] * len(list(run)), _style(fg, bg))
                for (glyph, fg, bg), run in groupby(row)
            ],
            columns,
        )
        for row in drawn.reshape(rows, columns, 3).tolist()
    ]


def _packed(colours: NDArray[np.float32]) -> NDArray[np.int64]:
    # Steps of 3 cannot be told apart, and let neighbouring cells share a style.
    packed: NDArray[np.int64] = (np.rint(colours / 3).astype(np.int64) * 3) @ np.array([1 << 16, 1 << 8, 1])
    return packed


@lru_cache(maxsize=1 << 15)
def _style(ink: int, paper: int) -> Style:
    return Style.from_color(*(Color.from_rgb(*packed.to_bytes(3)) for packed in (ink, paper)))

"""Appearance groups: what is in each, and what it looks like."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from dr_audit.audit.catalog import Catalog
from dr_audit.audit.catalog.footage import attempt_footage
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.frames import FrameSource
from dr_audit.audit.sources.frames.footage import camera_of

_THUMBNAIL = (384, 384)
_TRIES = 3


@dataclass(frozen=True)
class AppearanceGroup:
    appearance: int
    seed: int | None
    attempts: int
    episodes: list[int]


class AppearanceGroups:
    """The groups in order. There can be as many as attempts, so each is made when it is asked for."""

    def __init__(self, catalog: Catalog) -> None:
        self._table = catalog.table("""
            SELECT appearance, min(appearance_seed) AS seed, count(*) AS attempts,
                coalesce(list(episode_index) FILTER (episode_index IS NOT NULL), []) AS episodes
            FROM attempts WHERE appearance IS NOT NULL GROUP BY appearance ORDER BY appearance
        """)

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, position: int) -> AppearanceGroup:
        (row,) = self._table.slice(position, 1).to_pylist()
        return AppearanceGroup(**row | {"episodes": sorted(row["episodes"])})


def thumbnail(catalog: Catalog, frames: FrameSource, appearance: int) -> Image.Image:
    """The first colour frame that the group has. Raises UnreadableError."""
    attempts = catalog.column(
        f"SELECT attempt FROM attempts WHERE appearance = $a ORDER BY episode_index, attempt LIMIT {_TRIES}",
        a=appearance,
    )
    problem = UnreadableError("None of its attempts has frames.")
    for attempt in attempts:
        footage = attempt_footage(catalog, attempt)
        for key in footage.camera_keys:
            if camera_of(catalog.dataset, key).is_depth:
                continue
            try:
                image = Image.fromarray(frames.picture(footage, key, 0).rgb)
            except UnreadableError as error:
                problem = error
                continue
            image.thumbnail(_THUMBNAIL)
            return image
    raise problem


def main_colour(image: Image.Image) -> str:
    """As `#rrggbb`: the colour of the largest area. Grey counts for less, being mostly wall or robot."""
    reduced = image.quantize(6)
    colours = np.reshape(reduced.getpalette() or [], (-1, 3))
    areas = np.bincount(np.asarray(reduced).ravel(), minlength=len(colours))
    return "#" + bytes(colours[np.argmax(areas * (np.ptp(colours, axis=1) + 10))].tolist()).hex()

"""One small picture that stands for a row or for an appearance group."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from dr_audit.audit.browse.browser import episode_key
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.catalog.footage import attempt_footage
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.frames import Footage, FrameSource, episode_footage
from dr_audit.audit.sources.frames.footage import camera_of

_THUMBNAIL = (384, 384)
_TRIES = 3


@dataclass(frozen=True)
class RowStill:
    key: int
    camera: str
    last: bool

    def image(self, catalog: Catalog, frames: FrameSource) -> Image.Image:
        """Raises UnreadableError."""
        key = self.key
        footage = (
            attempt_footage(catalog, key) if key >= 0 else episode_footage(catalog.dataset, episode_key(key))
        )
        return _small(frames, footage, self.camera, footage.frame_count - 1 if self.last else 0)


@dataclass(frozen=True)
class GroupStill:
    appearance: int

    def image(self, catalog: Catalog, frames: FrameSource) -> Image.Image:
        """The first colour frame that the group has. Raises UnreadableError."""
        groups = catalog.remember(_first_attempts, lambda: _first_attempts(catalog))
        own = groups.filter(pc.equal(groups["appearance"], self.appearance))
        attempts = pc.list_flatten(own["attempts"]).to_pylist()
        problem = UnreadableError("None of its attempts has frames.")
        for attempt in attempts:
            footage = attempt_footage(catalog, attempt)
            for key in footage.camera_keys:
                try:
                    if not camera_of(catalog.dataset, key).is_depth:
                        return _small(frames, footage, key, 0)
                except UnreadableError as error:
                    problem = error
        raise problem


Still = RowStill | GroupStill


def _first_attempts(catalog: Catalog) -> pa.Table:
    """Of each appearance group, those with episodes first, and then those with clips."""
    return catalog.table(f"""
        WITH clipped AS (
            SELECT run_id, attempt_index, 1 AS clip FROM recorded_attempts WHERE cardinality(clips) > 0
        )
        SELECT appearance, min_by(attempt, (episode_index, clip, attempt), {_TRIES}) AS attempts
        FROM (SELECT appearance, attempt, episode_index, run_id, attempt_index FROM attempts)
        LEFT JOIN clipped USING (run_id, attempt_index) GROUP BY appearance
    """)


def _small(frames: FrameSource, footage: Footage, camera: str, frame: int) -> Image.Image:
    image = Image.fromarray(frames.picture(footage, camera, frame).rgb)
    image.thumbnail(_THUMBNAIL)
    return image


def main_colour(image: Image.Image) -> str:
    """As `#rrggbb`: the colour of the largest area. Grey counts for less, being mostly wall or robot."""
    reduced = image.quantize(6)
    colours = np.reshape(reduced.getpalette() or [], (-1, 3))
    areas = np.bincount(np.asarray(reduced).ravel(), minlength=len(colours))
    return "#" + bytes(colours[np.argmax(areas * (np.ptp(colours, axis=1) + 10))].tolist()).hex()

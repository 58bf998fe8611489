"""stable-worldmodel's Lance table: a JPEG picture for each step, and every number as float32."""

from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.dataset.info import Camera, Feature, Info
from dr_audit.audit.sources.dataset.row_file import RowFile
from dr_audit.audit.sources.storage.lance_table import LanceRows, open_table
from dr_audit.audit.sources.storage.world_model import VARIATION, WorldModelStorage, feature_of, is_goal

_COUNTERS = {"episode_idx": "episode_index", "step_idx": "frame_index"}


class WorldModelLance(WorldModelStorage):
    name = "stable-worldmodel Lance"
    suffixes = (".lance",)

    @classmethod
    def recognizes(cls, path: Path) -> bool:
        return path.suffix in cls.suffixes and (path / "_versions").is_dir()

    def read_info(self) -> Info:
        rows = self.open_rows(self.root.name)
        features = {
            field.name: self._camera(rows, field.name) if _is_picture(field) else feature_of(field.type)
            for field in rows.schema
        }
        return Info(features=features)

    def open_rows(self, path: str) -> RowFile:
        schema = open_table(self.root).schema
        if not set(_COUNTERS) <= set(schema.names):
            raise ValueError(f"it lacks the columns {' and '.join(_COUNTERS)}")
        hidden = {field.name for field in schema if _is_picture(field) and is_goal(field.name)}
        hidden |= set(_COUNTERS.values())
        return LanceRows(self.root, lambda stored: None if stored in hidden else _name_of(stored))

    def _camera(self, rows: RowFile, key: str) -> Feature:
        """The table does not say how large its pictures are, so the first one does."""
        from dr_audit.audit.sources.frames.picture import from_cell  # it brings the video libraries

        feature = Feature(dtype="image")
        with suppress(UnreadableError, ValueError):  # the scan of the cameras reports it
            for cell in rows.read(0, min(rows.count, 1), [key])[key]:
                feature.shape = list(from_cell(cell, self.folder, Camera(key, feature)).rgb.shape)
        return feature


def _is_picture(field: pa.Field) -> bool:
    return field.type in (pa.binary(), pa.large_binary())


def _name_of(stored: str) -> str:
    if stored.startswith("variation_"):
        return VARIATION + stored.removeprefix("variation_")
    return _COUNTERS.get(stored, stored)

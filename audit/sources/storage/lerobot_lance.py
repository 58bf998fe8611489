"""LeRobot's Lance storage: the usual `meta/`, a table of the rows, and a table that holds each MP4 file."""

from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from dr_audit.audit.foundation.text import first_line
from dr_audit.audit.sources.dataset.files import FileFault
from dr_audit.audit.sources.dataset.info import Info, declared_storage, read_info
from dr_audit.audit.sources.dataset.row_file import RowFile
from dr_audit.audit.sources.dataset.storage import Storage
from dr_audit.audit.sources.storage.lance_table import LanceRows, lance_errors, open_table

_FRAMES, _VIDEOS = "frames.lance", "videos.lance"
_BLOB = "video_bytes"
# Not a path on disk: it names a row of the table, in findings too.
_VIDEO_PATH = _VIDEOS + "/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"


class LeRobotLance(Storage):
    name = "LeRobot Lance"

    @classmethod
    def recognizes(cls, path: Path) -> bool:
        return declared_storage(path) == "lance"

    def read_info(self) -> Info:
        return read_info(self.root).model_copy(update={"data_path": _FRAMES, "video_path": _VIDEO_PATH})

    def row_files(self) -> list[str]:
        return [_FRAMES]

    def open_rows(self, path: str) -> RowFile:
        names = {name.replace(".", "_"): name for name in self.read_info().features}
        return LanceRows(self.root / path, lambda stored: names.get(stored, stored))

    def holder(self, path: str) -> str:
        return _VIDEOS if path.startswith(f"{_VIDEOS}/") else path

    def video(self, path: str) -> Path | BinaryIO:
        if self.holder(path) != _VIDEOS:
            return super().video(path)  # the clip of a failed attempt
        table, rows = self._videos
        if path not in rows:
            raise FileNotFoundError(path)
        with lance_errors():
            blob: BinaryIO = table.take_blobs(_BLOB, indices=[rows[path]])[0]
        return blob

    def fault(self, path: str) -> FileFault | None:
        if self.holder(path) != _VIDEOS:
            return super().fault(path)
        if fault := super().fault(_VIDEOS):
            return fault
        try:
            return None if path in self._videos[1] else FileFault(path, "file-missing")
        except ValueError as error:
            return FileFault(_VIDEOS, "file-unreadable", first_line(error))

    @cached_property
    def _videos(self) -> tuple[Any, dict[str, int]]:
        """The table, and the row of each video."""
        table = open_table(self.root / _VIDEOS)
        with lance_errors():
            rows = table.to_table(["video_key", "chunk_index", "file_index", _BLOB]).to_pylist()
        if any(None in row.values() or not isinstance(row[_BLOB], dict) for row in rows):
            raise ValueError("a row of it has no video")
        if any(row[_BLOB].get("blob_uri") for row in rows):
            raise ValueError("it keeps its data outside its own folder")
        return table, {_VIDEO_PATH.format(**row): number for number, row in enumerate(rows)}

"""A folder that a recorder wrote without a LeRobot dataset. It has attempts, but no episodes."""

import os
from contextlib import suppress
from pathlib import Path

from dr_audit.audit.sources.dataset.info import INFO_PATH, Info
from dr_audit.audit.sources.dataset.row_file import RowFile
from dr_audit.audit.sources.dataset.storage import Storage
from dr_audit.schemas.store import DamagedFileError, UnknownVersionError, read_run_record, run_folders

_DEFAULT_FPS = 30


class ProvenanceAlone(Storage):
    name = "provenance alone"
    holds_episodes = False

    @classmethod
    def recognizes(cls, path: Path) -> bool:
        lerobot = any(os.path.lexists(path / name) for name in (INFO_PATH, "data", "videos", "meta/episodes"))
        return not lerobot and bool(run_folders(path))

    def read_info(self) -> Info:
        fps = None
        with suppress(DamagedFileError, UnknownVersionError):  # loading the provenance reports these
            fps = read_run_record(run_folders(self.root)[-1]).fps
        return Info(fps=fps or _DEFAULT_FPS, features={}, total_episodes=0)

    def row_files(self) -> list[str]:
        return []

    def open_rows(self, path: str) -> RowFile:
        raise FileNotFoundError(path)

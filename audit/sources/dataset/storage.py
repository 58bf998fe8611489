"""What a storage format must provide, and finding the format of a dataset."""

from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

from dr_audit.audit.foundation.errors import AuditError, UnreadableError
from dr_audit.audit.foundation.plugins import load_classes
from dr_audit.audit.foundation.text import first_line
from dr_audit.audit.sources.dataset.files import FileFault, file_fault, inside
from dr_audit.audit.sources.dataset.info import Info
from dr_audit.audit.sources.dataset.row_file import RowFile
from dr_audit.audit.sources.dataset.snapshots import not_downloaded


class Storage(ABC):
    """A dataset in one storage format. A subclass needs `name` and the four abstract methods.

    Every format's module is imported whenever a dataset is opened, so import heavy libraries inside methods.
    A method that cannot read something raises `OSError` or `ValueError`. Paths are relative to `folder`.
    """

    name: ClassVar[str]
    """What reports call the format."""
    suffixes: ClassVar[tuple[str, ...]] = ()
    """How the name of a dataset ends, in a format where it is one file or table."""
    placeholders: ClassVar[dict[str, int]] = {}
    """Columns that may be NaN in each episode's first row (0) or last row (-1). Only SQL sees that NaN."""
    holds_episodes: ClassVar[bool] = True
    """False for a format that holds provenance alone."""

    def __init__(self, root: Path) -> None:
        self.root = root
        """The file or folder that the user named."""
        self.folder = root if root.is_dir() else root.parent

    @classmethod
    @abstractmethod
    def recognizes(cls, path: Path) -> bool:
        """Whether a file or folder is a dataset in this format, judged at a glance."""

    @abstractmethod
    def read_info(self) -> Info:
        """The frame rate and the features."""

    @abstractmethod
    def row_files(self) -> list[str]:
        """The files that hold the rows, in order. One may be a folder that is read as a whole."""

    @abstractmethod
    def open_rows(self, path: str) -> RowFile:
        """One of `row_files`."""

    def read_tasks(self) -> dict[int, str]:
        """The instruction for each value of the `task_index` column, if the rows have one."""
        return {}

    def video(self, path: str) -> Path | BinaryIO:
        """A video that `Info.video_path` names, for a format that does not keep it as a plain file."""
        file = inside(self.folder, path)
        if not file.is_file():
            raise FileNotFoundError(path)
        return file

    def holder(self, path: str) -> str:
        """The file or folder on disk that holds a row file or a video."""
        return path

    def row_holders(self) -> list[str]:
        """The files and folders to download before the rows are read."""
        return self.row_files()

    def files_of(self, path: str) -> list[str]:
        if not self._is_folder(path := self.holder(path)):
            return [path]
        files = (file for file in sorted((self.folder / path).rglob("[!.]*")) if not file.is_dir())
        return [file.relative_to(self.folder).as_posix() for file in files]

    def fault(self, path: str) -> FileFault | None:
        """What is wrong with a row file or a video, as far as that shows without decoding it."""
        is_whole_folder = self._is_folder(path) and not not_downloaded(self.folder, [path])
        return None if is_whole_folder else file_fault(self.folder, path)

    def diagnose(self, path: str, error: BaseException | str) -> FileFault:
        """Why reading a row file or a video raised `error`."""
        return self.fault(path) or FileFault(path, "file-unreadable", first_line(error))

    def _is_folder(self, path: str) -> bool:
        with suppress(UnreadableError, OSError):
            return inside(self.folder, path).is_dir()
        return False

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.root,)  # a cluster's workers open it for themselves


@cache
def storage_formats() -> list[type[Storage]]:
    """Those of other packages come first, so that one can take over a kind of dataset."""
    return load_classes("dr_audit.audit.sources.storage", "dr_audit.storage", Storage)[::-1]


def format_of(path: Path) -> type[Storage] | None:
    return next((each for each in storage_formats() if each.recognizes(path)), None)


def open_storage(root: Path) -> Storage:
    if storage := format_of(root):
        return storage(root)
    raise AuditError(f"{root} is not a dataset in any known format")

"""The output folder: refusing it, emptying it, opening it with LeRobot, and undoing what a kill left.

LeRobot's files are unreadable until it closes them, yet `info.json` counts their episodes at once. It never
reopens a closed file. So while it writes, a checkpoint names the closed files and holds the few that it
rewrites, and going back to the checkpoint gives a valid dataset again.
"""

import json
import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow.compute as pc
import pyarrow.parquet as pq

from dr_audit.recorder.genesis.expert import JOINTS
from dr_audit.recorder.genesis.scene import CAMERAS
from dr_audit.recorder.genesis.settings import CollectorError, Settings
from dr_audit.schemas.files import atomic_write
from dr_audit.schemas.store import is_recording, run_folders

STATE, ACTION, IMAGES = "observation.state", "action", "observation.images."

_CHECKPOINT = ".checkpoint.zip"
_INFO = "meta/info.json"
_REWRITTEN = (_INFO, "meta/stats.json", "meta/tasks.parquet")
_APPENDED = ("data/*/*", "meta/episodes/*/*", "videos/*/*/*")
# Where LeRobot stages images, and encodes them.
_STAGING = ("images/", "tmp????????/")


def encoder(settings: Settings) -> Any:
    from lerobot.configs.video import RGBEncoderConfig

    try:
        return RGBEncoderConfig(vcodec=settings.vcodec, g=settings.keyframe_every)
    except ValueError as error:
        raise CollectorError(f"--vcodec {settings.vcodec}: {error}") from None


class Output:
    def __init__(self, root: Path) -> None:
        self.name = str(root)
        self.root = root.expanduser().resolve()
        self._aside = self.root.with_name(f".{self.root.name}.creating")
        self._checkpoint = self.root / _CHECKPOINT

    def check(self, *, reuse: bool) -> None:
        """Raise unless the folder is new or empty, or is a dataset that may be reused."""
        self._put_back()
        existing = next(path for path in (self.root, *self.root.parents) if path.exists())
        if not existing.is_dir():
            raise CollectorError(f"{existing} is a file, so {self.name} cannot be a dataset folder")
        if not os.access(existing, os.W_OK):
            raise CollectorError(f"{existing} is not writable")
        if self.root.is_mount():
            raise CollectorError(f"LeRobot has to create {self.name}, a mount point: name a folder inside it")
        if existing != self.root or not any(self.root.iterdir()):
            return
        if not self._checkpoint.exists() and "codebase_version" not in self._info():
            raise CollectorError(f"{self.name} holds files but is not a dataset, so it is left alone")
        if any(map(is_recording, run_folders(self.root))):
            raise CollectorError(f"another process is recording into {self.name}")
        if not reuse:
            raise CollectorError(f"{self.name} exists: --resume continues it, and --overwrite deletes it")

    def empty(self) -> None:
        # `meta` goes last, so that what a kill leaves is still known for a dataset.
        for path in sorted(self.root.glob("*"), key=lambda path: path.name == "meta"):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()

    def episode_count(self) -> int:
        return int(self._info().get("total_episodes", 0))

    def roll_back(self) -> None:
        """Remove what LeRobot wrote and never closed. The provenance stays."""
        if not self._checkpoint.exists():
            return
        with zipfile.ZipFile(self._checkpoint) as checkpoint:
            closed = set(json.loads(checkpoint.read("closed.json")))
            for name in self._appended() - closed:
                (self.root / name).unlink()
            for name in _REWRITTEN:
                if name in checkpoint.namelist():
                    (self.root / name).write_bytes(checkpoint.read(name))
                else:
                    (self.root / name).unlink(missing_ok=True)
        self._drop_staging()

    def open(self, settings: Settings) -> Any:
        """A LeRobotDataset that appends to the closed episodes."""
        from lerobot.datasets.lerobot_dataset import LeRobotDataset

        self.root.mkdir(parents=True, exist_ok=True)
        with atomic_write(self._checkpoint) as file, zipfile.ZipFile(file, "w") as checkpoint:
            checkpoint.writestr("closed.json", json.dumps(sorted(self._appended())))
            for name in _REWRITTEN:
                if (self.root / name).exists():
                    checkpoint.writestr(name, (self.root / name).read_bytes())
        options = {"root": self.root, "rgb_encoder": encoder(settings), "image_writer_threads": 2}
        if self.episode_count():
            return LeRobotDataset.resume(settings.repo_id, **options)
        # Without an episode `resume` asks the Hub for the dataset, and `create` refuses a folder that exists.
        with self._set_aside():
            dataset = LeRobotDataset.create(
                settings.repo_id, settings.fps, _features(settings), robot_type="franka", **options
            )
            (self._aside / "meta").mkdir(exist_ok=True)
            (self.root / _INFO).replace(self._aside / _INFO)
        return dataset

    def close(self, dataset: Any) -> None:
        dataset.finalize()
        self._drop_uncounted_rows()
        self._drop_staging()
        self._checkpoint.unlink(missing_ok=True)

    def _drop_uncounted_rows(self) -> None:
        """A save that failed while encoding has written its rows, which would shift every later episode."""
        for path in sorted(self.root.glob("data/*/*.parquet"))[-1:]:
            with pq.ParquetFile(path) as file:
                rows = file.read()
            counted = rows.filter(pc.field("episode_index") < self.episode_count())
            if not counted:
                path.unlink()
            elif len(counted) < len(rows):
                with atomic_write(path) as draft:
                    pq.write_table(counted, draft)

    def _drop_staging(self) -> None:
        for folder in [path for pattern in _STAGING for path in self.root.glob(pattern)]:
            shutil.rmtree(folder)

    @contextmanager
    def _set_aside(self) -> Iterator[None]:
        self.root.rename(self._aside)
        try:
            yield
        finally:
            self._put_back()

    def _put_back(self) -> None:
        if self._aside.is_dir():
            (self.root / _INFO).unlink(missing_ok=True)
            if (self.root / "meta").is_dir():
                (self.root / "meta").rmdir()
            # This replaces an empty folder, and fails on any other.
            self._aside.replace(self.root)

    def _appended(self) -> set[str]:
        paths = (path for pattern in _APPENDED for path in self.root.glob(pattern))
        return {path.relative_to(self.root).as_posix() for path in paths}

    def _info(self) -> dict[str, Any]:
        try:
            info = json.loads((self.root / _INFO).read_bytes())
        except (OSError, ValueError):
            return {}
        return info if isinstance(info, dict) else {}


def _features(settings: Settings) -> dict[str, dict[str, Any]]:
    features: dict[str, dict[str, Any]] = {
        name: {"dtype": "float32", "shape": (len(JOINTS),), "names": list(JOINTS)} for name in (STATE, ACTION)
    }
    video, size = (
        {"dtype": "video", "names": ["height", "width", "channel"]},
        (settings.img_height, settings.img_width),
    )
    for camera in CAMERAS:
        features[IMAGES + camera] = {**video, "shape": (*size, 3)}
        if settings.depth:
            features[f"{IMAGES}{camera}_depth"] = {
                **video,
                "shape": (*size, 1),
                "info": {"is_depth_map": True},
            }
    return features

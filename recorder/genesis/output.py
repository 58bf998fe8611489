"""The output folder: refusing it, emptying it, and opening it with LeRobot."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dr_audit.recorder.genesis.expert import JOINTS
from dr_audit.recorder.genesis.scene import CAMERAS
from dr_audit.recorder.genesis.settings import CollectorError, Settings
from dr_audit.schemas.changes import INFO_PATH
from dr_audit.schemas.store import is_recording, run_folders

STATE, ACTION, IMAGES = "observation.state", "action", "observation.images."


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
        if "codebase_version" not in self._info():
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

    def open(self, settings: Settings) -> Any:
        """A LeRobotDataset that appends to the episodes."""
        from lerobot.datasets.lerobot_dataset import LeRobotDataset

        self.root.mkdir(parents=True, exist_ok=True)
        options = {"root": self.root, "rgb_encoder": encoder(settings), "image_writer_threads": 2}
        if self.episode_count():
            return LeRobotDataset.resume(settings.repo_id, **options)
        # Without an episode `resume` asks the Hub for the dataset, and `create` refuses a folder that exists.
        with self._set_aside():
            dataset = LeRobotDataset.create(
                settings.repo_id, settings.fps, _features(settings), robot_type="franka", **options
            )
            (self._aside / "meta").mkdir(exist_ok=True)
            (self.root / INFO_PATH).replace(self._aside / INFO_PATH)
        return dataset

    @contextmanager
    def _set_aside(self) -> Iterator[None]:
        self.root.rename(self._aside)
        try:
            yield
        finally:
            self._put_back()

    def _put_back(self) -> None:
        if self._aside.is_dir():
            (self.root / INFO_PATH).unlink(missing_ok=True)
            if (self.root / "meta").is_dir():
                (self.root / "meta").rmdir()
            # This replaces an empty folder, and fails on any other.
            self._aside.replace(self.root)

    def _info(self) -> dict[str, Any]:
        try:
            info = json.loads((self.root / INFO_PATH).read_bytes())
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

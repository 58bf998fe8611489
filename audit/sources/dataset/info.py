"""`meta/info.json`: the format version, the features and the path templates."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from string import Formatter
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, field_validator

from dr_audit.audit.foundation.errors import AuditError, UnreadableError
from dr_audit.audit.foundation.jsonfile import first_complaint, read_json
from dr_audit.audit.sources.dataset.files import is_lfs_pointer

INFO_PATH = "meta/info.json"
VERSIONS = ("v3.0", "v2.1", "v2.0")
NO_LEROBOT = "none"
PARQUET = "parquet"

_TEMPLATE_FIELDS = {"chunk_index", "file_index", "episode_chunk", "episode_index", "video_key"}
_DEPTH_NAME = re.compile("depth", re.IGNORECASE)
# A depth camera has a colour stream too.
_COLOUR_NAME = re.compile(r"depth.*(rgb|colou?r)|depth_?cam(era)?(?!.*depth)", re.IGNORECASE)
_SMALLEST_SIDE = 8

Mapping = Annotated[dict[str, Any], BeforeValidator(lambda value: value or {})]


def _storage_name(declared: object) -> str:
    return PARQUET if not declared or declared == "lerobot" else str(declared)


class Feature(BaseModel):
    """A column or a camera. `dtype` is a NumPy name such as `float32`, or `string`, `image` or `video`."""

    dtype: str
    """The type of its values."""
    shape: list[int] = []
    """The shape of its value in one frame."""
    names: Any = None
    """The names of its elements, or of a camera's axes."""
    info: Mapping = {}
    """A camera's settings, such as its codec."""
    video_info: Mapping = {}
    """The same, where earlier releases of LeRobot put them."""

    def detail(self, name: str) -> Any:
        """A camera setting, under any of the spellings that LeRobot has used for it."""
        details = self.video_info | self.info
        return details.get(name, details.get(f"video.{name}"))

    @property
    def element_names(self) -> list[str] | None:
        """One name for each element of a vector, if the dataset gives them."""
        names = self.names
        if isinstance(names, dict):
            names = [name for part in names.values() if isinstance(part, list) for name in part]
        fits = isinstance(names, list) and self.shape == [len(names)]
        return [str(name) for name in names] if fits else None


@dataclass(frozen=True)
class Camera:
    key: str
    feature: Feature

    @property
    def name(self) -> str:
        return self.key.removeprefix("observation.").removeprefix("images.")

    @property
    def is_video(self) -> bool:
        return self.feature.dtype == "video"

    @property
    def is_depth(self) -> bool:
        return self.is_marked_depth or bool(
            _DEPTH_NAME.search(self.key) and not _COLOUR_NAME.search(self.key)
        )

    @property
    def is_marked_depth(self) -> bool:
        """LeRobot treats it as depth. Other writers say so only in its name."""
        return bool(self.feature.detail("is_depth_map"))

    @property
    def is_array(self) -> bool:
        """Depth that is stored as plain numbers in the rows."""
        shape = sorted(self.feature.shape)
        picture = len(shape) == 2 or (len(shape) == 3 and shape[0] in (1, 3) and self.feature.shape[1] > 3)
        numeric = self.feature.dtype.startswith(("uint", "int", "float"))
        return numeric and self.is_depth and picture and shape[-2] >= _SMALLEST_SIDE

    @property
    def codec(self) -> str:
        if self.is_video:
            return str(self.feature.detail("codec") or "video")
        return f"{self.feature.dtype} arrays" if self.is_array else "images"

    @property
    def size(self) -> tuple[int, int] | None:
        """Declared width and height."""
        shape = self.feature.shape
        if len(shape) == 3 and shape[0] <= 4 < shape[2]:
            shape = shape[1:]
        return (shape[1], shape[0]) if len(shape) >= 2 and min(shape) > 0 else None


class Info(BaseModel):
    """What a dataset says of itself, in the words of LeRobot's `meta/info.json`."""

    codebase_version: str = NO_LEROBOT
    """The version of LeRobot's format, such as `v3.0`, or `none` for another format."""
    storage_format: Annotated[str, BeforeValidator(_storage_name)] = PARQUET
    """What the rows are stored in, such as `parquet`."""
    fps: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 10
    """Leave it out if the format stores none. Frames then play at this rate, and reports give none."""
    features: dict[str, Feature]
    """The columns and cameras, by key."""
    robot_type: Any = None
    """The robot's name, if it is given."""
    total_episodes: int | None = None
    """How many episodes it says it has."""
    total_frames: int | None = None
    """How many frames it says it has."""
    total_tasks: int | None = None
    """How many tasks it says it has."""
    total_videos: int | None = None
    """How many video files it says it has."""
    chunks_size: Annotated[int, Field(gt=0)] = 1000
    """The most files that one chunk folder holds."""
    data_path: str | None = None
    """The template of the paths of its files of rows."""
    video_path: str | None = None
    """The template of the paths of its videos."""
    splits: Mapping = {}
    """A range of episodes for each side, such as `{"train": "0:50"}`."""

    @field_validator("data_path", "video_path")
    @classmethod
    def _plain_fields_only(cls, template: str | None) -> str | None:
        # str.format would follow attributes, and pad to any width, if the dataset asked it to.
        for _, name, spec, conversion in Formatter().parse(template or ""):
            allowed = (
                "s?" if name == "video_key" else r"\d{0,3}d?" if name in _TEMPLATE_FIELDS else r"\d{0,3}[ds]?"
            )
            if name is not None and (
                not name.isidentifier() or conversion or not re.fullmatch(allowed, spec or "")
            ):
                raise ValueError(f"{{{name}}} is not a field of a path template, or has an odd format")
        return template

    def unknown_fields(self, key: str) -> list[str]:
        """Those of the template `data_path` or `video_path` that LeRobot does not fill in."""
        names = (name for _, name, _, _ in Formatter().parse(getattr(self, key) or ""))
        return [name for name in names if name and name not in _TEMPLATE_FIELDS]

    @property
    def stored_fps(self) -> float | None:
        return self.fps if "fps" in self.model_fields_set else None

    @property
    def is_lerobot(self) -> bool:
        """Whether the dataset has LeRobot's metadata: lists of episodes and tasks, totals and statistics."""
        return self.codebase_version != NO_LEROBOT

    @property
    def is_lerobot_parquet(self) -> bool:
        return self.is_lerobot and self.storage_format == PARQUET

    @property
    def is_v3(self) -> bool:
        return self.codebase_version == "v3.0"

    @cached_property
    def cameras(self) -> list[Camera]:
        candidates = (Camera(key, feature) for key, feature in self.features.items())
        return [c for c in candidates if c.feature.dtype in ("video", "image") or c.is_array]


def declared_storage(root: Path) -> str | None:
    """How a LeRobot dataset says that its rows are stored. None for anything else."""
    if not (root / INFO_PATH).is_file():
        return None
    with suppress(UnreadableError):  # opening the dataset reports it
        return _storage_name(read_json(root / INFO_PATH).get("storage_format"))
    return PARQUET


def read_info(root: Path) -> Info:
    """That of a LeRobot dataset."""
    path = root / INFO_PATH
    if is_lfs_pointer(path):
        raise AuditError(f"{path} is a Git LFS pointer: run `git lfs pull` in the dataset")
    try:
        document = read_json(path)
    except UnreadableError as error:
        raise AuditError(f"cannot read {path}: {error}") from error
    version = document.get("codebase_version")
    if version is None:
        raise AuditError(f"{root} is not a LeRobot dataset: {INFO_PATH} has no codebase_version")
    if version not in VERSIONS:
        raise AuditError(
            f"{path} has the LeRobot format version {version}; dr-audit reads {', '.join(VERSIONS)}"
        )
    if "fps" not in document:
        raise AuditError(f"cannot read {path}: it has no fps")
    try:
        return Info.model_validate(document)
    except ValidationError as error:
        raise AuditError(f"cannot read {path}: {first_complaint(error)}") from error

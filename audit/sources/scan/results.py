"""What a scan is asked, and what it answers. Both are small and picklable, and hold no whole frame."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.sources.dataset import Camera
from dr_audit.audit.sources.dataset.files import FileFault
from dr_audit.audit.sources.dataset.storage import Storage

Pixels = NDArray[np.uint8]

# LeRobot's default `tolerance_s`: how far a frame may be from the time that a row asks for.
TOLERANCE = 1e-4


@dataclass(frozen=True, slots=True)
class Stretch:
    """The part of a file that holds one episode or clip: seconds of a video, or rows of a row file."""

    number: int
    """The episode; for a clip, the attempt."""
    length: int
    start: float = 0.0
    end: float | None = None
    timestamps: NDArray[Any] | None = None
    """The rows' timestamps, unless they are frame number / fps."""


@dataclass(frozen=True)
class ScanTask:
    storage: Storage
    path: str
    camera: Camera
    fps: float
    deep: bool
    stretches: tuple[Stretch, ...]
    signs: bool = False
    """Whether to compute frame signatures, which takes whole frames in RGB."""


@dataclass(frozen=True, slots=True)
class Timing:
    """How a video's packets line up with the rows. Times are seconds from the start of the window."""

    frames: int
    """In the window."""
    period: float | None
    """The usual time between them."""
    file_end: float | None
    """When the file's last frame is, if nothing follows the window."""
    missed: int
    """How many rows have no frame within the tolerance."""
    first_missed: int | None
    typical_miss: float
    worst_miss: float


@dataclass(slots=True)
class StretchScan:
    """One camera in one episode. Frames are numbered by the row that shows them."""

    timing: Timing | None = None
    """None for embedded images."""
    sizes: set[tuple[int, int]] = field(default_factory=set)
    """Width and height of the decoded frames."""
    is_depth: bool = False
    """If so, its frames are decoded, but not measured: the depth rules take their own measures."""
    broken: list[int] = field(default_factory=list)
    """Frames that were tried and did not decode."""
    why_broken: str = ""
    decoded: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    steps: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    """For each decoded frame, its mean difference from the one before, in levels of 255."""
    costs: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    """For each frame of a video, its bytes, which hint at how much moved. 0 for a keyframe."""
    blank: list[int] = field(default_factory=list)
    """Frames of one flat colour, or black but for specks."""
    stills: list[tuple[int, int]] = field(default_factory=list)
    """The first and last frame of each run of decoded frames that show one picture."""
    thumbnails: Pixels | None = None
    """(7, 16, 16, 3), of the `sample_frames`, at any depth. None unless all of them decoded."""
    signature: bytes | None = None
    """As the recorder computes it, if the task asks for it."""


@dataclass(frozen=True)
class FileScan:
    stretches: dict[int, StretchScan] = field(default_factory=dict)
    fault: FileFault | None = None
    codec: str | None = None
    frames: int | None = None
    """In the whole video, if its header says."""


def sample_frames(length: int) -> list[int]:
    """The first three frames, the quarters and the last. In a very short episode some repeat."""
    return [min(frame, length - 1) for frame in (0, 1, 2, length // 4, length // 2, 3 * length // 4, length)]

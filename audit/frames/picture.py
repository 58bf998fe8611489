"""One decoded frame, from a video or an embedded image, in colour or depth."""

import io
import math
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from av import VideoFrame
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from dr_audit.audit import limits
from dr_audit.audit.dataset import Camera
from dr_audit.audit.dataset.files import inside
from dr_audit.audit.errors import UnreadableError
from dr_audit.audit.text import first_line

_DEPTH_CODES = 4095
# Pillow hands some formats, such as EPS, to other programs.
_IMAGE_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP")


@dataclass(frozen=True)
class Picture:
    rgb: NDArray[np.uint8]
    """(height, width, 3). For a depth camera, a rendering of `depth`."""
    depth: NDArray[np.float32] | None = None
    """(height, width), in metres."""


def require_sane_size(width: int, height: int) -> None:
    if width * height > limits.FRAME_PIXELS:
        raise UnreadableError(
            f"a frame of {width}x{height} is past the limit of {limits.FRAME_PIXELS:,} pixels"
        )


def from_video(frame: VideoFrame, camera: Camera) -> Picture:
    if camera.is_depth and frame.format.name == "gray12le":
        return _from_depth(_dequantize(frame.to_ndarray(), camera))
    return Picture(np.asarray(frame.to_ndarray(format="rgb24"), dtype=np.uint8))


def from_cell(cell: object, root: Path, camera: Camera) -> Picture:
    """A row's image: its bytes, or the path of a file in the dataset."""
    content, path = (cell.get("bytes"), cell.get("path")) if isinstance(cell, dict) else (cell, None)
    if content is None and isinstance(path, str):
        file = inside(root, path)
        content = file.read_bytes() if file.is_file() else None
    if not isinstance(content, bytes):
        raise UnreadableError("the row has no image")
    return from_image(content, camera)


def from_image(content: bytes, camera: Camera) -> Picture:
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(content), formats=_IMAGE_FORMATS) as image,
        ):
            require_sane_size(*image.size)
            if image.mode == "F" or image.mode.startswith("I"):
                unit = camera.feature.detail("depth_unit") or ("m" if image.mode == "F" else "mm")
                return _from_depth(np.asarray(image) * (0.001 if unit == "mm" else 1.0))
            return Picture(np.asarray(image.convert("RGB")))
    except UnidentifiedImageError as error:
        raise UnreadableError("the embedded image is in no known format") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UnreadableError(f"the embedded image does not decode ({first_line(error)})") from error


def _dequantize(codes: NDArray[Any], camera: Camera) -> NDArray[Any]:
    def setting(name: str, default: float) -> float:
        value = camera.feature.detail(name)
        return value if isinstance(value, int | float) else default

    near, far, shift = setting("depth_min", 0.01), setting("depth_max", 10.0), setting("shift", 3.5)
    share = codes / _DEPTH_CODES
    if not setting("use_log", True):
        return np.asarray(near + share * (far - near))
    if min(near, far) + shift <= 0:
        raise UnreadableError("the depth range in meta/info.json is not valid")
    metres: NDArray[Any] = (
        np.exp(math.log(near + shift) + share * math.log((far + shift) / (near + shift))) - shift
    )
    return metres


def _from_depth(metres: NDArray[Any]) -> Picture:
    valid = np.isfinite(metres) & (metres > 0)
    near, far = (metres[valid].min(), metres[valid].max()) if valid.any() else (0.0, 1.0)
    grey = np.where(valid, 255 - 215 * (metres - near) / max(far - near, 1e-6), 0).astype(np.uint8)
    return Picture(np.repeat(grey[..., None], 3, axis=2), metres.astype(np.float32))

"""One decoded frame, from a video, an embedded image or an array, in colour or depth."""

import io
import math
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import av
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from dr_audit.audit.foundation import limits
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.text import first_line
from dr_audit.audit.sources.dataset import Camera, RowBatch
from dr_audit.audit.sources.dataset.files import inside
from dr_audit.audit.sources.frames.conversion import ONE_THREAD, to_rgb
from dr_audit.audit.sources.frames.depth import DepthMap, depth_from_values, depth_from_video
from dr_audit.audit.sources.frames.depth_scale import DepthScale

# Pillow hands some formats, such as EPS, to other programs.
_IMAGE_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP")


@dataclass
class Picture:
    content: NDArray[np.uint8] | DepthMap | av.VideoFrame | Image.Image
    """As its decoder gave it. Converting all of it can cost as much as decoding, and is seldom needed."""
    scale: DepthScale | None = None
    """The colours of depth. `FrameSource.picture` sets it, to one scale for all frames of a footage."""
    # Not a `cached_property`, for which Python 3.11 makes all threads take turns.
    _rgb: NDArray[np.uint8] | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def rgb(self) -> NDArray[np.uint8]:
        """(height, width, 3). For a depth camera, a rendering of `depth`."""
        if self._rgb is None:
            if isinstance(self.content, DepthMap):
                self._rgb = (self.scale or DepthScale.spanning([self.content])).render(self.content.metres)
            elif isinstance(self.content, av.VideoFrame):
                self._rgb = to_rgb(self.content)
            else:
                self._rgb = np.asarray(self.content)
        return self._rgb

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        if isinstance(self.content, (av.VideoFrame, Image.Image)):
            return self.content.width, self.content.height
        values = self.content.metres if isinstance(self.content, DepthMap) else self.content
        return values.shape[1], values.shape[0]

    def shrunk(self, side: int) -> NDArray[np.uint8]:
        """The mean colours of a square grid. A video's differ slightly from those of its `rgb`."""
        if isinstance(self.content, av.VideoFrame):
            return to_rgb(self.content, side)
        image = self.content if isinstance(self.content, Image.Image) else Image.fromarray(self.rgb)
        return np.asarray(image.resize((side, side), Image.Resampling.BOX))

    @property
    def depth(self) -> NDArray[np.float32] | None:
        """(height, width), in metres; NaN where the camera has no reading."""
        return self.content.metres if isinstance(self.content, DepthMap) else None

    def distance_at(self, row: int, column: int) -> str | None:
        """Such as `0.500 m`, `10 m or more` or `no reading`. None outside the picture, or without depth."""
        if not isinstance(self.content, DepthMap):
            return None
        height, width = self.content.metres.shape
        if not (0 <= row < height and 0 <= column < width):
            return None
        metres = float(self.content.metres[row, column])
        if math.isnan(metres):
            return "no reading"
        return f"{metres:.4g} m or more" if metres >= self.content.limit else f"{metres:.3f} m"


def require_sane_size(width: int, height: int) -> None:
    if width * height > limits.FRAME_PIXELS:
        raise UnreadableError(
            f"a frame of {width}x{height} is past the limit of {limits.FRAME_PIXELS:,} pixels"
        )


def from_video(frame: av.VideoFrame, camera: Camera) -> Picture:
    return Picture((depth_from_video(frame, camera) or to_rgb(frame)) if camera.is_depth else frame)


def from_cell(cell: pa.Scalar, root: Path, camera: Camera) -> Picture:
    """A row's picture: depth or pixels as numbers, an image's bytes, or the path of a file in the dataset."""
    if camera.is_array:
        row = pa.table({camera.key: pa.repeat(cell, 1)})
        values = RowBatch([], np.arange(2), row).values.get(camera.key)
        if values is None or values.size != math.prod(camera.feature.shape):
            raise UnreadableError(f"the row has no array of the shape {camera.feature.shape}")
        return from_array(values.reshape(camera.feature.shape), camera)
    if isinstance(cell, pa.FixedSizeListScalar) and cell.is_valid and cell.type.value_type == pa.uint8():
        return _from_pixels(np.asarray(cell.values), camera)
    held = cell.as_py()
    content, path = (held.get("bytes"), held.get("path")) if isinstance(held, dict) else (held, None)
    if content is None and isinstance(path, str):
        file = inside(root, path)
        content = file.read_bytes() if file.is_file() else None
    if not isinstance(content, bytes):
        raise UnreadableError("the row has no image")
    return from_image(content, camera)


def _from_pixels(values: NDArray[np.uint8], camera: Camera) -> Picture:
    shape = camera.feature.shape
    if len(shape) != 3 or shape[2] not in (1, 3, 4) or values.size != math.prod(shape):
        raise UnreadableError(f"the row has no picture of the shape {shape}")
    pixels = values.reshape(shape)
    return Picture(pixels.repeat(3, axis=2) if shape[2] == 1 else pixels[..., :3])


def from_image(content: bytes, camera: Camera) -> Picture:
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(content), formats=_IMAGE_FORMATS) as image,
        ):
            require_sane_size(*image.size)
            if image.mode == "F" or image.mode.startswith("I"):
                return from_array(np.asarray(image), camera)
            if camera.is_depth and image.format in ("PNG", "TIFF") and image.mode.startswith("RGB"):
                # Pillow keeps only 8 bits of a channel, if there are several.
                (frame,) = av.CodecContext.create(image.format.lower(), "r").decode(av.Packet(content))  # type: ignore[attr-defined]
                if frame.format.components[0].bits == 16:
                    return from_array(frame.to_ndarray(format="rgb48le", **ONE_THREAD), camera)
            return Picture(image.convert("RGB"))
    except UnidentifiedImageError as error:
        raise UnreadableError("the embedded image is in no known format") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError, av.FFmpegError) as error:
        raise UnreadableError(f"the embedded image does not decode ({first_line(error)})") from error


def from_array(values: NDArray[Any], camera: Camera) -> Picture:
    """Depth, as (height, width), with or without channels that repeat it."""
    if values.ndim == 3:
        values = values[0] if values.shape[0] <= 4 < values.shape[2] else values[..., 0]
    return Picture(depth_from_values(values, camera) or np.stack([values.astype(np.uint8)] * 3, axis=-1))

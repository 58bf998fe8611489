"""One moment of a playback, decoded and laid out for the screen. It is made in a job."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from PIL import Image
from textual.geometry import Region, Size
from textual.strip import Strip

from dr_audit.audit.browse import Playable
from dr_audit.audit.browse.playback import Playback
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.dataset import Camera
from dr_audit.audit.sources.frames import Picture
from dr_audit.tui.widgets.blocks import block_lines, fitted

GAP = 1


@dataclass(frozen=True)
class Tile:
    playable: Playable
    camera: Camera | None
    slot: Region
    """With the title on its first line."""
    picture: Picture | None = None
    region: Region = Region()  # noqa: RUF009 (a tuple)
    """Where the picture is."""
    lines: list[Strip] = field(default_factory=list)
    why_none: str = ""


@dataclass(frozen=True)
class Sheet:
    playback: Playback
    frame: int
    tiles: list[Tile]


def columns_per_row(camera: Camera, cell_aspect: float) -> float:
    width, height = camera.size or (16, 9)
    return min(max(width / height, 0.1), 10) * cell_aspect


def make_sheet(
    playback: Playback, frame: int, cameras: Sequence[Camera], size: Size, cell_aspect: float
) -> Sheet:
    tiles = []
    height = size.height // len(playback.playables)
    weights = [columns_per_row(camera, cell_aspect) for camera in cameras]
    for row, playable in enumerate(playback.playables):
        if playable.footage.why_none:
            tiles.append(
                Tile(
                    playable,
                    None,
                    Region(0, row * height, size.width, height),
                    why_none=playable.footage.why_none,
                )
            )
            continue
        left = 0
        for camera, weight in zip(cameras, weights, strict=True):
            width = int((size.width - GAP * (len(cameras) - 1)) * weight / sum(weights) + 1e-6)
            slot = Region(left, row * height, width, height)
            tiles.append(_tile(playable, camera, playback.frame_of(playable, frame), slot, cell_aspect))
            left += width + GAP
    return Sheet(playback, frame, tiles)


def _tile(playable: Playable, camera: Camera, frame: int, slot: Region, cell_aspect: float) -> Tile:
    if slot.width < 1 or slot.height < 2:
        return Tile(playable, camera, slot)
    try:
        picture = playable.picture(camera.key, frame)
    except UnreadableError as error:
        return Tile(playable, camera, slot, why_none=str(error))
    image = Image.fromarray(picture.rgb)
    size = fitted(image.size, Size(slot.width, slot.height - 1), cell_aspect)
    region = Region(slot.x + (slot.width - size.width) // 2, slot.y + 1, *size)
    return Tile(playable, camera, slot, picture, region, block_lines(image, size))

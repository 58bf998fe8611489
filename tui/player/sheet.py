"""One moment of a scene, decoded and laid out for the screen. It is made in a lane."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from PIL import Image
from textual.geometry import Region, Size
from textual.strip import Strip

from dr_audit.audit.browse import Take
from dr_audit.audit.browse.scene import Scene
from dr_audit.audit.dataset import Camera
from dr_audit.audit.errors import UnreadableError
from dr_audit.audit.frames import Picture
from dr_audit.tui.widgets.blocks import block_lines, fitted

GAP = 1


@dataclass(frozen=True)
class Tile:
    take: Take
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
    scene: Scene
    frame: int
    tiles: list[Tile]


def columns_per_row(camera: Camera, cell_aspect: float) -> float:
    width, height = camera.size or (16, 9)
    return min(max(width / height, 0.1), 10) * cell_aspect


def make_sheet(scene: Scene, frame: int, cameras: Sequence[Camera], size: Size, cell_aspect: float) -> Sheet:
    tiles = []
    height = size.height // len(scene.takes)
    weights = [columns_per_row(camera, cell_aspect) for camera in cameras]
    for row, take in enumerate(scene.takes):
        if take.footage.why_none:
            tiles.append(
                Tile(take, None, Region(0, row * height, size.width, height), why_none=take.footage.why_none)
            )
            continue
        left = 0
        for camera, weight in zip(cameras, weights, strict=True):
            width = int((size.width - GAP * (len(cameras) - 1)) * weight / sum(weights) + 1e-6)
            slot = Region(left, row * height, width, height)
            tiles.append(_tile(take, camera, scene.frame_of(take, frame), slot, cell_aspect))
            left += width + GAP
    return Sheet(scene, frame, tiles)


def _tile(take: Take, camera: Camera, frame: int, slot: Region, cell_aspect: float) -> Tile:
    if slot.width < 1 or slot.height < 2:
        return Tile(take, camera, slot)
    try:
        picture = take.picture(camera.key, frame)
    except UnreadableError as error:
        return Tile(take, camera, slot, why_none=str(error))
    image = Image.fromarray(picture.rgb)
    size = fitted(image.size, Size(slot.width, slot.height - 1), cell_aspect)
    region = Region(slot.x + (slot.width - size.width) // 2, slot.y + 1, *size)
    return Tile(take, camera, slot, picture, region, block_lines(image, size))

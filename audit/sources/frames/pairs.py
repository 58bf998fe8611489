"""Which colour camera each depth camera belongs to. Datasets say so only in their names."""

import re
from collections.abc import Sequence

from dr_audit.audit.sources.dataset import Camera

_FILLER = re.compile(r"observations?|images?|depths?(?:_?maps?)?|rgb|colou?r|cam(?:era)?(?![a-z])")


def colour_partner(cameras: Sequence[Camera], depth: Camera) -> Camera | None:
    """`images.wrist_depth` goes with `images.wrist`, and `depth_h` with `images.head`. None if in doubt."""
    colours = {camera.key: camera for camera in cameras if not camera.is_depth}
    stem, stems = _stem(depth.key), {key: _stem(key) for key in colours}
    equal = [key for key in colours if stems[key] == stem]
    abbreviated = [key for key in colours if stems[key].startswith(stem)]
    candidates = equal or abbreviated
    return colours[candidates[0]] if len(candidates) == 1 else None


def viewing_order(cameras: Sequence[Camera]) -> list[Camera]:
    """The dataset's order, but with each depth camera straight after its colour camera."""
    places = {camera.key: place for place, camera in enumerate(cameras)}

    def rank(camera: Camera) -> tuple[int, bool]:
        partner = colour_partner(cameras, camera) if camera.is_depth else None
        return places[(partner or camera).key], camera.is_depth

    return sorted(cameras, key=rank)


def _stem(key: str) -> str:
    return re.sub(r"[\W_]", "", _FILLER.sub("", key.lower()))

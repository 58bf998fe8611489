"""What is on the player: one take, or two in step."""

from dataclasses import dataclass
from functools import cached_property

from dr_audit.audit.browse.take import Take
from dr_audit.audit.compare import AttemptIn, Difference, Parting, differing_draws, find_parting
from dr_audit.audit.dataset import Camera
from dr_audit.audit.errors import UnreadableError
from dr_audit.audit.frames import colour_partner
from dr_audit.audit.frames.footage import camera_of


@dataclass(frozen=True, eq=False)
class Scene:
    first: Take
    second: Take | None = None
    shift: int = 0
    """Frame `f` of the first goes with frame `f + shift` of the second."""
    differences: list[Difference] | None = None
    """None unless both are attempts."""
    parting: Parting | None = None

    @property
    def takes(self) -> list[Take]:
        return [self.first, self.second] if self.second else [self.first]

    @property
    def frame_count(self) -> int:
        return max(self.first.frame_count, self.second.frame_count - self.shift if self.second else 0)

    def frame_of(self, take: Take, frame: int) -> int:
        return max(min(frame if take is self.first else frame + self.shift, take.frame_count - 1), 0)

    @cached_property
    def cameras(self) -> list[Camera]:
        """Those that any take has; if none has frames, the dataset's, so that the layout stays still."""
        found = {
            key: camera_of(take.browser.catalog.dataset, key)
            for take in self.takes
            for key in take.footage.camera_keys
        }
        return list(found.values()) or self.first.browser.catalog.dataset.cameras

    def camera_pages(self, size: int) -> list[list[Camera]]:
        """The cameras, `size` at a time. Depth stays beside its colour camera."""
        pages: list[list[Camera]] = [[]]
        for camera, following in zip(self.cameras, [*self.cameras[1:], None], strict=False):
            paired = following and following.is_depth and colour_partner(self.cameras, following) == camera
            if pages[-1] and len(pages[-1]) + 1 + bool(paired) > size:
                pages.append([])
            pages[-1].append(camera)
        return pages


def pair_up(first: Take, second: Take | None, shift: int = 0) -> Scene:
    if second is None or (second.browser, second.key) == (first.browser, first.key):
        return Scene(first)
    sides = [AttemptIn(take.browser.catalog, take.key) for take in (first, second) if take.key >= 0]
    try:
        parting = None if shift else find_parting(first.series, second.series)
    except UnreadableError:
        parting = None
    return Scene(first, second, shift, differing_draws(*sides) if len(sides) == 2 else None, parting)

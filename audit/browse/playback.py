"""What is on the player: one row's footage, or two in step."""

from dataclasses import dataclass, field
from functools import cached_property

from dr_audit.audit.analyses.comparison import AttemptIn, Difference, Parting, differing_draws, find_parting
from dr_audit.audit.browse.playable import Playable
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.dataset import Camera
from dr_audit.audit.sources.frames import colour_partner
from dr_audit.audit.sources.frames.footage import camera_of


@dataclass(frozen=True, eq=False)
class Playback:
    first: Playable
    second: Playable | None = None
    shift: int = 0
    """Frame `f` of the first goes with frame `f + shift` of the second."""
    differences: list[Difference] | None = None
    """None unless both are attempts."""
    parting: Parting | None = None
    suspects: dict[str, float] = field(default_factory=dict)
    """As `Browser.suspects`, where a failure is set against a success."""
    lacks_partner: bool = False
    """A second was asked for, and there is none."""

    @property
    def playables(self) -> list[Playable]:
        return [self.first, self.second] if self.second else [self.first]

    @property
    def frame_count(self) -> int:
        return max(self.first.frame_count, self.second.frame_count - self.shift if self.second else 0)

    def frame_of(self, playable: Playable, frame: int) -> int:
        return max(min(frame if playable is self.first else frame + self.shift, playable.frame_count - 1), 0)

    @cached_property
    def cameras(self) -> list[Camera]:
        """Those that either row has; if none has frames, the dataset's, so that the layout stays still."""
        found = {
            key: camera_of(playable.browser.catalog.dataset, key)
            for playable in self.playables
            for key in playable.footage.camera_keys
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


def pair_up(first: Playable, second: Playable, shift: int = 0) -> Playback:
    if (second.browser, second.key) == (first.browser, first.key):
        return Playback(first)
    sides = [
        AttemptIn(playable.browser.catalog, playable.key) for playable in (first, second) if playable.key >= 0
    ]
    try:
        parting = None if shift else find_parting(first.series, second.series)
    except UnreadableError:
        parting = None
    differences = differing_draws(*sides) if len(sides) == 2 else None
    suspects = first.browser.suspects if first.failed != second.failed else {}
    return Playback(first, second, shift, differences, parting, suspects)

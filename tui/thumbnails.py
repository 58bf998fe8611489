"""A picture and a colour for each appearance group, decoded only once something on screen asks."""

from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass

from PIL import Image
from textual.content import Content
from textual.dom import DOMNode

from dr_audit.audit.browse.appearances import main_colour, thumbnail
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.frames import FrameSource
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.styles import FAINT, say

_KEPT = 256
# More than fit on a screen. Older wishes have scrolled out of view.
_WISHES = 128
_BATCH = 6


@dataclass(frozen=True)
class Thumbnail:
    image: Image.Image | None
    colour: str | None = None
    why_none: str = ""


class Thumbnails:
    def __init__(self, owner: DOMNode, catalog: Catalog, arrived: Callable[[], None]) -> None:
        self._jobs, self._arrived = JobRunner(owner, "thumbnails"), arrived
        self._ready: OrderedDict[int, Thumbnail] = OrderedDict()
        self._wished: deque[int] = deque(maxlen=_WISHES)
        self._catalog, self._frames = catalog, FrameSource(catalog.dataset)

    def reopen(self, catalog: Catalog, *, keep: bool) -> None:
        self._catalog, self._frames = catalog, FrameSource(catalog.dataset)
        self._ready = OrderedDict((group, each) for group, each in self._ready.items() if keep and each.image)

    def get(self, appearance: int) -> Thumbnail | None:
        """None until it has been decoded."""
        if appearance in self._ready:
            self._ready.move_to_end(appearance)
            return self._ready[appearance]
        if appearance not in self._wished:
            self._wished.append(appearance)
        if not self._jobs.busy:
            self._decode_next()
        return None

    def swatch(self, appearance: int) -> Content:
        found = self.get(appearance)
        return say("▇▇", found.colour) if found and found.colour else say("··", FAINT)

    def _decode_next(self) -> None:
        catalog, frames, groups = self._catalog, self._frames, list(self._wished)[-_BATCH:]

        def decode(group: int) -> Thumbnail:
            try:
                image = thumbnail(catalog, frames, group)
            except UnreadableError as error:
                return Thumbnail(None, why_none=str(error))
            return Thumbnail(image, main_colour(image))

        def store(decoded: dict[int, Thumbnail]) -> None:
            if catalog is self._catalog:
                self._ready.update(decoded)
            while len(self._ready) > _KEPT:
                self._ready.popitem(last=False)
            self._wished = deque((group for group in self._wished if group not in decoded), _WISHES)
            if self._wished:
                self._decode_next()
            self._arrived()

        self._jobs.submit(lambda: {group: decode(group) for group in groups}, store)

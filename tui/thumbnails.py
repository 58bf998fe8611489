"""Small pictures, each with its main colour, decoded only once something on screen asks."""

from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass

from PIL import Image
from textual.content import Content
from textual.dom import DOMNode

from dr_audit.audit.browse.stills import GroupStill, Still, main_colour
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.frames import FrameSource
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.styles import FAINT, say, swatch

_KEPT = 320
# More than fit on a screen. Older wishes have scrolled out of view.
_WISHES = 256
_BATCH = 6


@dataclass(frozen=True)
class Thumbnail:
    image: Image.Image | None
    colour: str | None = None
    why_none: str = ""


class Thumbnails:
    def __init__(self, owner: DOMNode, catalog: Catalog, arrived: Callable[[], None]) -> None:
        self._jobs, self._arrived = JobRunner(owner, "thumbnails"), arrived
        self._ready: OrderedDict[Still, Thumbnail] = OrderedDict()
        self._wished: deque[Still] = deque(maxlen=_WISHES)
        self._catalog, self._frames = catalog, FrameSource(catalog.dataset)

    def reopen(self, catalog: Catalog, *, keep: bool) -> None:
        self._catalog, self._frames = catalog, FrameSource(catalog.dataset)
        self._ready = OrderedDict((still, each) for still, each in self._ready.items() if keep and each.image)

    def get(self, still: Still) -> Thumbnail | None:
        """None until it has been decoded."""
        if still in self._ready:
            self._ready.move_to_end(still)
            return self._ready[still]
        if still not in self._wished:
            self._wished.append(still)
        if not self._jobs.busy:
            self._decode_next()
        return None

    def has(self, still: Still) -> bool:
        """Or has given up on it: either way, `get` has something new to say."""
        return still in self._ready or still not in self._wished

    def swatch(self, appearance: int) -> Content:
        found = self.get(GroupStill(appearance))
        return swatch(found.colour) if found and found.colour else say("··", FAINT)

    def _decode_next(self) -> None:
        catalog, frames, stills = self._catalog, self._frames, list(self._wished)[-_BATCH:]

        def decode(still: Still) -> Thumbnail:
            try:
                image = still.image(catalog, frames)
            except UnreadableError as error:
                return Thumbnail(None, why_none=str(error))
            return Thumbnail(image, main_colour(image))

        def store(decoded: dict[Still, Thumbnail]) -> None:
            if catalog is self._catalog:
                self._ready.update(decoded)
            while len(self._ready) > _KEPT:
                self._ready.popitem(last=False)
            self._wished = deque((still for still in self._wished if still not in decoded), _WISHES)
            if self._wished:
                self._decode_next()
            self._arrived()

        self._jobs.submit(lambda: {still: decode(still) for still in stills}, store)

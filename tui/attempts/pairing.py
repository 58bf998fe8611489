"""Which second row is shown under the selected one."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dr_audit.audit.analyses.comparison import most_similar_success
from dr_audit.audit.browse import Browser
from dr_audit.audit.browse.playable import load_playable
from dr_audit.audit.browse.playback import Playback, pair_up
from dr_audit.audit.catalog import Catalog
from dr_audit.tui.session import Session
from dr_audit.tui.view import Partner


@dataclass(frozen=True)
class Pin:
    key: int
    role: str = "pinned"
    catalog: Catalog | None = None
    """If it is of another dataset."""


@dataclass(frozen=True)
class Pairing:
    """At most one of these is set."""

    pin: Pin | None = None
    similar: bool = False
    failures: bool = False
    """Like `similar`, but only for an attempt that failed."""
    partners: Mapping[int, Partner] = field(default_factory=dict)
    """By episode."""

    def __bool__(self) -> bool:
        return bool(self.pin or self.similar or self.failures or self.partners)

    def playback(self, session: Session, browser: Browser, key: int) -> Playback:
        """Slow: call it in a job."""
        first = load_playable(browser, key)
        if self.pin:
            other = session.browser_of(self.pin.catalog) if self.pin.catalog else browser
            return pair_up(first, load_playable(other, self.pin.key, self.pin.role))
        if (self.similar and key >= 0) or (self.failures and first.failed):
            found = most_similar_success(browser.catalog, key)
            if found is not None:
                return pair_up(first, load_playable(browser, found, "most similar success"))
        episode = first.details.episode_index
        if episode is not None and (partner := self.partners.get(episode)):
            other = session.browser_of(partner.catalog) if partner.catalog else browser
            return pair_up(
                first,
                load_playable(other, other.key_of_episode(partner.episode), partner.role),
                partner.shift,
            )
        return Playback(first, lacks_partner=self.similar)

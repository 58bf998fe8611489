"""Everything about one row: its details, its footage and its values."""

from dataclasses import dataclass

from dr_audit.audit.analyses.details import Details, attempt_details, episode_details
from dr_audit.audit.analyses.series import Series, footage_series
from dr_audit.audit.browse.browser import Browser, episode_key
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.frames import Footage, Picture


@dataclass(frozen=True, eq=False)
class Playable:
    browser: Browser
    key: int
    details: Details
    footage: Footage
    series: list[Series]
    no_series_because: str
    label: str | None
    note: str | None
    role: str = ""
    """Why it is shown beside another, such as `most similar success`."""

    @property
    def name(self) -> str:
        return f"attempt {self.key}" if self.key >= 0 else f"episode {self.details.episode_index}"

    @property
    def frame_count(self) -> int:
        """Of its pictures or its values, whichever there are."""
        pictures = 0 if self.footage.why_none else self.footage.frame_count
        return max([pictures, *(len(series.values) for series in self.series[:1])])

    @property
    def failed(self) -> bool:
        return self.details.attempt is not None and self.details.attempt.outcome in ("failure", "crashed")

    @property
    def failure_frame(self) -> int | None:
        frame = self.details.attempt.failure_frame if self.details.attempt else None
        return None if frame is None or not self.frame_count else min(frame, self.frame_count - 1)

    def picture(self, camera_key: str, frame: int) -> Picture:
        """Past its end, the last frame. Raises UnreadableError."""
        return self.browser.frames.picture(self.footage, camera_key, min(frame, self.footage.frame_count - 1))


def load_playable(browser: Browser, key: int, role: str = "") -> Playable:
    catalog = browser.catalog
    details, footage = (
        attempt_details(catalog, key) if key >= 0 else episode_details(catalog, episode_key(key))
    )
    try:
        series, because = footage_series(catalog, footage), "No values were kept."
    except UnreadableError as error:
        series, because = [], str(error)
    return Playable(browser, key, details, footage, series, because, *catalog.labels.of(key), role)

"""Everything about one row: its story, its footage and its values."""

from dataclasses import dataclass

from dr_audit.audit.browse.browser import Browser, episode_key
from dr_audit.audit.errors import UnreadableError
from dr_audit.audit.frames import Footage, Picture
from dr_audit.audit.series import Series, footage_series
from dr_audit.audit.story import Story, attempt_story, episode_story


@dataclass(frozen=True, eq=False)
class Take:
    browser: Browser
    key: int
    story: Story
    footage: Footage
    series: list[Series]
    no_series_because: str
    label: str | None
    note: str | None
    role: str = ""
    """Why it is shown beside another, such as `most similar success`."""

    @property
    def name(self) -> str:
        return f"attempt {self.key}" if self.key >= 0 else f"episode {self.story.episode_index}"

    @property
    def frame_count(self) -> int:
        """Of its pictures or its values, whichever there are."""
        pictures = 0 if self.footage.why_none else self.footage.frame_count
        return max([pictures, *(len(series.values) for series in self.series[:1])])

    @property
    def failure_frame(self) -> int | None:
        frame = self.story.attempt.failure_frame if self.story.attempt else None
        return None if frame is None or not self.frame_count else min(frame, self.frame_count - 1)

    def picture(self, camera_key: str, frame: int) -> Picture:
        """Past its end, the last frame. Raises UnreadableError."""
        return self.browser.frames.picture(self.footage, camera_key, min(frame, self.footage.frame_count - 1))


def load_take(browser: Browser, key: int, role: str = "") -> Take:
    catalog = browser.catalog
    story, footage = attempt_story(catalog, key) if key >= 0 else episode_story(catalog, episode_key(key))
    try:
        series, because = footage_series(catalog, footage), "No values were kept."
    except UnreadableError as error:
        series, because = [], str(error)
    return Take(browser, key, story, footage, series, because, *catalog.labels.of(key), role)

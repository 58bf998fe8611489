"""Where playback stands among the phases. Click or drag to scrub."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from textual import events
from textual.content import Content
from textual.message import Message

from dr_audit.audit.browse.playback import Playback
from dr_audit.tui.styles import ACCENT, BAD, FAINT, MUTED, OTHER, fit, line, say
from dr_audit.tui.widgets.canvas import Canvas
from dr_audit.tui.widgets.charts import place, styled_cells

_STATUS = 24


class Timeline(Canvas):
    @dataclass
    class Scrubbed(Message):
        frame: int

    class Toggled(Message):
        """The play button was clicked."""

    def __init__(self) -> None:
        super().__init__()
        self._playback: Playback | None = None
        self._frame = 0
        self._playing = False

    def update(self, playback: Playback | None, frame: int, *, playing: bool) -> None:
        self._playback, self._frame, self._playing = playback, frame, playing
        self.refresh()

    def draw(self, width: int, height: int) -> Sequence[Content]:
        playback = self._playback
        if playback is None or not playback.frame_count or self._length < 2:
            return []
        fps, last = playback.first.browser.catalog.dataset.info.fps, playback.frame_count - 1
        status = line(
            say(" ‖ " if self._playing else " ▶ ", f"bold {ACCENT}"),
            say(f"{self._frame:>{len(str(last))}}", "bold"),
            say(f"/{last}  {self._frame / fps:.{1 if fps <= 10 else 2}f} s", MUTED),
        )
        bar = [line(fit(status, _STATUS), self._bar(playback))]
        return [*bar, line(" " * _STATUS, self._phase_names(playback))]

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.x < _STATUS - 1:
            self.post_message(self.Toggled())
        else:
            self.capture_mouse()
            self._scrub(event.x)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.app.mouse_captured is self:
            self._scrub(event.x)

    def on_mouse_up(self) -> None:
        self.release_mouse()

    @property
    def _length(self) -> int:
        return self.size.width - _STATUS - 1

    def _scrub(self, x: int) -> None:
        if self._playback and self._playback.frame_count:
            self.post_message(
                self.Scrubbed(place(x - _STATUS, 0, self._length - 1, self._playback.frame_count))
            )

    def _cell(self, playback: Playback, frame: int) -> int:
        return place(frame, 0, max(playback.frame_count - 1, 1), self._length)

    def _phases(self, playback: Playback) -> list[tuple[int, str]]:
        attempt = playback.first.details.attempt
        return sorted((phase.start_frame, phase.name) for phase in attempt.phases) if attempt else []

    def _bar(self, playback: Playback) -> Content:
        now = self._cell(playback, self._frame)
        cells = [("━", ACCENT if cell <= now else FAINT) for cell in range(self._length)]
        for start, _ in self._phases(playback):
            if cell := self._cell(playback, start):
                cells[cell] = ("┳", cells[cell][1])
        cells[now] = ("●", f"bold {ACCENT}")
        parting = playback.parting.frame if playback.parting else None
        for frame, glyph, colour in ((parting, "◆", OTHER), (playback.first.failure_frame, "✗", BAD)):
            if frame is not None:
                cell = self._cell(playback, frame)
                cells[cell] = (glyph, f"bold $background on {colour}" if cell == now else f"bold {colour}")
        return styled_cells(cells)

    def _phase_names(self, playback: Playback) -> Content:
        phases = self._phases(playback)
        parts = [say(" " * self._cell(playback, phases[0][0]))] if phases else []
        for (start, name), (stop, following) in pairwise([*phases, (2**63, None)]):
            room = (self._length + 1 if following is None else self._cell(playback, stop)) - self._cell(
                playback, start
            )
            parts.append(
                fit(fit(say(name, "bold" if start <= self._frame < stop else MUTED), room - 1), room)
            )
        return line(*parts)

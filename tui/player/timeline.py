"""Where playback stands among the phases. Click or drag to scrub."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from textual import events
from textual.content import Content
from textual.message import Message

from dr_audit.audit.browse.scene import Scene
from dr_audit.tui.look import ACCENT, BAD, FAINT, MUTED, OTHER, fit, line, say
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
        self._scene: Scene | None = None
        self._frame = 0
        self._playing = False

    def update(self, scene: Scene | None, frame: int, *, playing: bool) -> None:
        self._scene, self._frame, self._playing = scene, frame, playing
        self.refresh()

    def draw(self, width: int, height: int) -> Sequence[Content]:
        scene = self._scene
        if scene is None or not scene.frame_count or self._length < 2:
            return []
        fps, last = scene.first.browser.catalog.dataset.info.fps, scene.frame_count - 1
        status = line(
            say(" ‖ " if self._playing else " ▶ ", f"bold {ACCENT}"),
            say(f"{self._frame:>{len(str(last))}}", "bold"),
            say(f"/{last}  {self._frame / fps:.{1 if fps <= 10 else 2}f} s", MUTED),
        )
        bar = [line(fit(status, _STATUS), self._bar(scene))]
        return [*bar, line(" " * _STATUS, self._phase_names(scene))]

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
        if self._scene and self._scene.frame_count:
            self.post_message(self.Scrubbed(place(x - _STATUS, 0, self._length - 1, self._scene.frame_count)))

    def _cell(self, scene: Scene, frame: int) -> int:
        return place(frame, 0, max(scene.frame_count - 1, 1), self._length)

    def _phases(self, scene: Scene) -> list[tuple[int, str]]:
        attempt = scene.first.story.attempt
        return sorted((phase.start_frame, phase.name) for phase in attempt.phases) if attempt else []

    def _bar(self, scene: Scene) -> Content:
        now = self._cell(scene, self._frame)
        cells = [("━", ACCENT if cell <= now else FAINT) for cell in range(self._length)]
        for start, _ in self._phases(scene):
            if cell := self._cell(scene, start):
                cells[cell] = ("┳", cells[cell][1])
        cells[now] = ("●", f"bold {ACCENT}")
        parting = scene.parting.frame if scene.parting else None
        for frame, glyph, colour in ((parting, "◆", OTHER), (scene.first.failure_frame, "✗", BAD)):
            if frame is not None:
                cell = self._cell(scene, frame)
                cells[cell] = (glyph, f"bold $background on {colour}" if cell == now else f"bold {colour}")
        return styled_cells(cells)

    def _phase_names(self, scene: Scene) -> Content:
        phases = self._phases(scene)
        parts = [say(" " * self._cell(scene, phases[0][0]))] if phases else []
        for (start, name), (stop, following) in pairwise([*phases, (2**63, None)]):
            room = (self._length + 1 if following is None else self._cell(scene, stop)) - self._cell(
                scene, start
            )
            parts.append(
                fit(fit(say(name, "bold" if start <= self._frame < stop else MUTED), room - 1), room)
            )
        return line(*parts)

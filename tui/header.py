"""The two lines at the top: the dataset with its verdict, and the views."""

from collections.abc import Sequence

from textual import events
from textual.content import Content

from dr_audit.audit.foundation.text import count
from dr_audit.tui.session import Session
from dr_audit.tui.styles import ACCENT, BAD, GOOD, MUTED, WARN, dotted, line, say, spread
from dr_audit.tui.widgets.canvas import Canvas


class TitleBar(Canvas):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def on_mount(self) -> None:
        self._session.changed.subscribe(self, lambda topic: self.refresh())

    def draw(self, width: int, height: int) -> Sequence[Content]:
        dataset, counts = self._session.catalog.dataset, self._session.browser.counts
        if dataset.is_provenance_alone:
            facts = [count(counts.attempts, "attempt"), "no episodes"]
        elif counts.attempts:
            facts = [f"{count(counts.attempts, 'attempt')}, {counts.kept:,} kept"]
        else:
            facts = [count(counts.episodes, "episode")]
        verdict, name = self._verdict(), say(f" {dataset.name}  ", "bold")
        extras = [dataset.format_name, *[f"{dataset.info.fps:g} fps"] * bool(dataset.info.stored_fps)]
        extras *= not dataset.is_provenance_alone
        if name.cell_length + sum(len(fact) + 3 for fact in facts + extras) + verdict.cell_length < width:
            facts += extras
        return [
            spread(line(name, dotted(say(fact, MUTED) for fact in facts)), line(" ", verdict, " "), width)
        ]

    async def on_click(self, event: events.Click) -> None:
        if event.x >= self.size.width - self._verdict().cell_length - 1:
            await self.run_action("screen.show('findings')")

    def _verdict(self) -> Content:
        session = self._session
        if session.catalog.provenance.is_recording:
            return line(say("● RECORDING", f"bold {BAD}"), say(" following", MUTED))
        if session.no_verdict:
            word, reason = session.no_verdict
            said = say(f" {reason}", WARN).truncate(self.size.width // 2, ellipsis=True)
            return line(say(f" {word} ", f"bold $background on {WARN}"), said)
        report = session.audited.report
        if report is None:
            errors = sum(finding.severity == "error" for finding in session.audited.findings)
            so_far = say(f"{count(errors, 'error')} so far, " * bool(errors), BAD)
            return line(so_far, say(f"checking… {session.progress}".strip(), MUTED))
        word, _, rest = report.headline.partition(":")
        colour = (GOOD, BAD, WARN)[report.exit_status]
        if report.split is None:
            rest += " (no split, so no leakage check)" if self.size.width >= 100 else " (no split)"
        return line(say(f" {word} ", f"bold $background on {colour}"), say(rest, colour))


class TabBar(Canvas):
    def __init__(self, titles: Sequence[str]) -> None:
        super().__init__()
        self._titles = titles
        self.current = titles[0].lower()

    def draw(self, width: int, height: int) -> Sequence[Content]:
        return [line(*self._tabs())[:width]]

    async def on_click(self, event: events.Click) -> None:
        edge = 0
        for title, tab in zip(self._titles, self._tabs(), strict=True):
            if edge <= event.x < (edge := edge + tab.cell_length):
                await self.run_action(f"screen.show('{title.lower()}')")

    def _tabs(self) -> list[Content]:
        # The last tab can do without its closing space.
        gap = " " * (self.size.width + 1 >= sum(len(title) + 4 for title in self._titles))
        return [
            say(f" {number}{gap}{title} ", f"bold $background on {ACCENT}")
            if title.lower() == self.current
            else line(say(f" {number}{gap}", ACCENT), say(f"{title} ", MUTED))
            for number, title in enumerate(self._titles, 1)
        ]

"""The selected attempt in words: where it came from, what was drawn, and how it differs from another."""

from collections.abc import Iterator, Sequence

from textual.content import Content

from dr_audit.audit.analyses.appearance_names import appearance_title
from dr_audit.audit.analyses.details import AttemptBrief
from dr_audit.audit.browse import Playable
from dr_audit.audit.browse.playback import Playback
from dr_audit.audit.foundation.text import count, number
from dr_audit.tui import styles
from dr_audit.tui.attempts.draws import difference_lines, draw_lines
from dr_audit.tui.session import Session
from dr_audit.tui.styles import ACCENT, BAD, MUTED, OTHER, WARN, dotted, fit, line, lines, say
from dr_audit.tui.view import Prose

_FAILURES_LISTED = 4


class DetailsPane(Prose):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._playback: Playback | None = None
        self._problem = ""

    def show(self, playback: Playback | None, problem: str = "") -> None:
        self._playback, self._problem = playback, problem
        self.redraw()

    def redraw(self) -> None:
        playback = self._playback
        self.border_title = headline(playback.first, self.size.width - 3) if playback else Content()
        drawn = len(playback.first.details.draws) if playback else 0
        self.border_subtitle = (
            line(say("d ", f"bold {ACCENT}"), count(drawn, "draw")) if drawn > self.size.height else Content()
        )
        self.text.update(
            lines(self._lines(playback, self.size.width - 2)) if playback else say(self._problem, BAD)
        )

    def on_resize(self) -> None:
        self.redraw()

    def _lines(self, playback: Playback, width: int) -> Iterator[Content]:
        playable, details = playback.first, playback.first.details
        if attempt := details.attempt:
            title = headline(playable, width - 1).plain
            if untold := [
                part for part in (attempt.failure_reason, _when(attempt)) if part and part not in title
            ]:
                yield say(" ".join(untold), BAD)
        yield self._identity(playable)
        for finding in self._session.audited.concerning(
            playable.key if playable.key >= 0 else None, details.episode_index
        ):
            sign, style = styles.SEVERITY[finding.severity]
            yield fit(line(say(f"{sign} ", style), say(finding.message, style.removeprefix("bold "))), width)
        if playable.label or playable.note:
            yield line(say("✎ ", WARN), dotted([say(playable.label, WARN), playable.note]))
        if playback.second:
            yield from self._comparison(playback, playback.second, width)
            return
        if details.attempt is None:
            yield say(
                "No attempt is known to have made this episode, so its seeds and draws are unknown.", MUTED
            )
            for command in playable.browser.catalog.import_commands:
                yield line(say("To import provenance: ", MUTED), command)
        elif details.failures_before:
            yield _failures(details.failures_before)
        yield from draw_lines(playable, self._session.short_names, width)
        facts: dict[str, object] = {"task": details.task}
        if attempt := details.attempt:
            facts |= {name: number(value) for name, value in attempt.metrics.items()}
            facts["run"] = f"{attempt.run_id}, attempt {attempt.attempt_index}"
        yield from (line(say(f"{name} ", MUTED), value) for name, value in facts.items() if value)

    def _identity(self, playable: Playable) -> Content:
        details, attempt = playable.details, playable.details.attempt
        ours, narrow = playable.browser.catalog is self._session.catalog, self.size.width < 54
        parts = [_fact("ep" if narrow else "episode", details.episode_index)]
        parts.append(styles.side_text(self._session.sides_of(details.episode_index) if ours else []))
        if attempt:
            scope = f" of the {attempt.seed_scope}" * (attempt.seed_scope in ("batch", "run"))
            title = (
                None
                if attempt.appearance is None
                else appearance_title(playable.browser.catalog, attempt.appearance)
            )
            group = _fact("appearance", title)
            group = line(group, say(" inferred" * attempt.appearance_inferred, MUTED))
            parts += [
                _fact(f"seed{scope}", attempt.seed),
                line(group, _fact(", seed", attempt.appearance_seed)),
            ]
            parts += [_fact("stage", attempt.stage), _fact("level", attempt.level)]
        else:
            parts.append(say(count(details.frame_count or 0, "frame"), MUTED))
        return dotted(parts)

    def _comparison(self, playback: Playback, second: Playable, width: int) -> Iterator[Content]:
        title = line(say(f"◇ {second.name}", f"bold {OTHER}"), say(f" {second.role}", OTHER))
        yield fit(dotted([title, self._identity(second)]), width)
        if playback.parting:
            parting = str(playback.parting).removeprefix("the ").replace("observation.", "")
            yield fit(line(say("◆ ", OTHER), parting), width)
        if playback.shift:
            yield say(f"shifted by {count(playback.shift, 'frame')} to match", MUTED)
        if playback.differences == []:
            yield say("Every draw is the same.", MUTED)
        yield from difference_lines(playback, self._session.short_names, width)


def headline(playable: Playable, width: int) -> Content:
    """As much as fits. Why it failed matters more than when."""
    attempt = playable.details.attempt
    if attempt is None:
        return say(playable.name, "bold")
    sign, colour = styles.OUTCOME.get(attempt.outcome, ("?", WARN))
    parts = [attempt.outcome] * (attempt.outcome != "failure" or not attempt.failure_reason)
    what = f"{sign} " + ": ".join(filter(None, [*parts, attempt.failure_reason]))
    options = [
        line(say(name, "bold"), say(told.strip(), colour))
        for told in (f"{what} {_when(attempt)}", what, f"{sign} {attempt.outcome}")
        for name in (f"{playable.name}  ", f"#{playable.key} ")
    ]
    return next((option for option in options if option.cell_length <= width), options[-1])


def _when(attempt: AttemptBrief) -> str:
    frame = attempt.failure_frame is not None and f"frame {attempt.failure_frame}"
    return ", ".join(
        part for part in (attempt.failure_phase and f"during {attempt.failure_phase}", frame) if part
    )


def _fact(name: str, value: object) -> Content:
    return Content() if value is None else line(say(f"{name} ", MUTED), value)


def _failures(failures: Sequence[AttemptBrief]) -> Content:
    listed = [
        line(f"#{each.attempt}", say(f" {each.failure_reason}" * bool(each.failure_reason), BAD))
        for each in failures[-_FAILURES_LISTED:]
    ]
    skipped = "… " * (len(failures) > _FAILURES_LISTED)
    return line(say(f"after {count(len(failures), 'failure')}: {skipped}", MUTED), Content(", ").join(listed))

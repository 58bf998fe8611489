"""The histograms: a small one for each parameter, and a full one for the selected parameter."""

from dataclasses import dataclass

from textual.content import Content

from dr_audit.audit.analyses.triage import Rate, Selection
from dr_audit.audit.analyses.triage.selection import Gap, SelectionBin
from dr_audit.audit.browse.browser import requested_briefly
from dr_audit.audit.catalog import DrawnParameter
from dr_audit.audit.foundation.text import percent
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.session import Session
from dr_audit.tui.styles import BAD, FAINT, GOOD, MUTED, WARN, fit, line, say
from dr_audit.tui.widgets.charts import kept_bar, sparkline
from dr_audit.tui.widgets.table import Column, ListTable

BINS = 10
_CHANCE = 0.001


def telling_gaps(selection: Selection) -> list[Gap]:
    """Parts of the range that kept nothing of more attempts than chance would lose in a row."""
    attempted, kept = (sum(getattr(each, name) for each in selection.bins) for name in ("attempted", "kept"))
    return [gap for gap in selection.unkept if (1 - kept / max(attempted, 1)) ** gap.attempts < _CHANCE]


class ParameterTable(ListTable[DrawnParameter]):
    def __init__(self, session: Session) -> None:
        super().__init__([], self._row, id="parameters")
        self.selections: dict[str, Selection] = {}
        self._session, self._scale, self._name_width = session, 1, 20

    def fill(self, parameters: list[DrawnParameter], width: int) -> None:
        wide = width >= 110
        self._scale, self._name_width = 1 + wide, max(width - 94, 26) if wide else 20
        histogram = BINS * self._scale
        columns = [
            Column("parameter", self._name_width),
            Column("requested", 24 if wide else 13),
            Column("attempted".ljust(histogram), histogram),
            Column("kept".ljust(histogram), histogram),
            Column("nothing kept"),
        ]
        self.show(parameters, columns=columns)

    def _row(self, parameter: DrawnParameter) -> list[object]:
        name = self._session.short_names.fit(parameter.name, self._name_width)
        requested = say(requested_briefly(parameter).removeprefix("uniform " * (self._scale == 1)), MUTED)
        selection = self.selections.get(parameter.name)
        if selection is None:
            return [name, requested, say("…" if parameter.has_draws else "no draws", MUTED), "", ""]
        bins = selection.bins[: BINS * self._scale]
        most = max((each.attempted for each in bins), default=0)

        def histogram(counts: list[int], colour: str) -> Content:
            wide = max(BINS * self._scale // max(len(counts), 1), 1)
            return line(
                *(say(sparkline([n], most) * wide, colour) if n else say("·" * wide, FAINT) for n in counts)
            )

        return [
            name,
            requested,
            histogram([each.attempted for each in bins], "$primary 70%"),
            histogram([each.kept for each in bins], f"{GOOD} 80%"),
            say(", ".join(gap.label for gap in telling_gaps(selection)), WARN),
        ]


@dataclass(frozen=True)
class BinRow:
    bin: SelectionBin
    expected: float | None
    """How many attempts the requested distribution would put here."""
    success: Rate | None


class BinTable(ListTable[BinRow]):
    def __init__(self) -> None:
        columns = [
            Column("range", 20),
            Column("tried", 9, right=True),
            Column("kept", 9, right=True),
            Column(""),
            Column("success", 7, right=True),
            Column("95% Wilson ", 16),
        ]
        super().__init__(columns, self._row, id="bins")
        self.parameter: DrawnParameter | None = None
        self._jobs = JobRunner(self, "rates")
        self._most = 1.0
        self.border_subtitle = line(
            say("▆ ", GOOD), "kept ", say("╱ ", BAD), "not kept ", say("┃ ", "$foreground"), "requested"
        )

    def fill(self, parameter: DrawnParameter, selection: Selection | None) -> None:
        self.parameter = parameter
        self.border_title = line(say(parameter.name, "bold"), say(f" {parameter.requested}", MUTED))
        self.empty = "Counting…" if parameter.has_draws else "Its draws were not recorded."
        self._show_rows(selection)
        # The intervals come later: the first of them loads SciPy.
        self._jobs.submit(
            lambda: [
                Rate.of(each.succeeded, each.attempted) for each in (selection.bins if selection else [])
            ],
            lambda rates: self._show_rows(selection, rates),
        )

    @property
    def condition(self) -> str | None:
        """The filter for the selected bin."""
        return self.selected.bin.condition(self.parameter.sql) if self.selected and self.parameter else None

    def _show_rows(self, selection: Selection | None, rates: list[Rate] | None = None) -> None:
        bins = selection.bins if selection else []
        total = sum(each.attempted for each in bins)
        rows = [
            BinRow(
                each, None if each.requested is None else each.requested * total, rates[n] if rates else None
            )
            for n, each in enumerate(bins)
        ]
        self._most = max([1, *(max(row.bin.attempted, row.expected or 0) for row in rows)])
        self.show(rows)

    def _row(self, row: BinRow) -> list[object]:
        each, width = row.bin, self.spare
        bar = fit(kept_bar(each.kept, each.attempted, self._most, width - 1), width)
        if row.expected is not None:
            at = round(row.expected / self._most * (width - 1))
            bar = line(bar[:at], say("┃", "$foreground"), bar[at + 1 :])
        return [
            each.label,
            f"{each.attempted:,}",
            say(f"{each.kept:,}", "" if each.kept else WARN),
            bar,
            percent(each.succeeded / each.attempted if each.attempted else None),
            say(row.success.span if row.success and each.attempted else "", MUTED),
        ]

"""The details of one attempt or episode: who made it, from which seeds and draws, after which failures."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.analyses.splits import Split, group_sides
from dr_audit.audit.analyses.summary import SplitSummary, summarize_split
from dr_audit.audit.catalog import Catalog, Row
from dr_audit.audit.catalog.footage import attempt_footage
from dr_audit.audit.foundation.document import Document, NumberOrText
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.text import named, number
from dr_audit.audit.sources.dataset import Episode
from dr_audit.audit.sources.frames.contact_sheet import footage_tiles, write_contact_sheet
from dr_audit.audit.sources.frames.footage import Footage, episode_footage
from dr_audit.audit.sources.frames.image_file import IMAGE_FILE
from dr_audit.schemas import APPEARANCE, LogUniform, Phase
from dr_audit.schemas.base import Model
from dr_audit.schemas.distributions import truth

_ATTEMPT_BRIEF = "attempt, seed, outcome, failure_reason, failure_phase, failure_frame"


class AttemptBrief(Model):
    attempt: int
    """Its value of the `attempt` column, by which commands name it."""
    seed: int | None
    """Its runtime seed, if that was recorded."""
    outcome: str
    """`success`, `failure`, `crashed`, `running` or `unknown`."""
    failure_reason: str | None
    """Why it failed or crashed, in the collector's words."""
    failure_phase: str | None
    """The phase in which it went wrong."""
    failure_frame: int | None
    """The first frame where it went wrong."""

    @property
    def what_happened(self) -> str:
        """Such as `failure: dropped, during lift, at frame 14`."""
        details = [
            self.failure_reason,
            self.failure_phase and f"during {self.failure_phase}",
            self.failure_frame is not None and f"at frame {self.failure_frame}",
        ]
        told = ", ".join(detail for detail in details if detail)
        return f"{self.outcome}: {told}" if told else self.outcome


class AttemptFacts(AttemptBrief):
    run_id: str
    """The run that made it."""
    attempt_index: int
    """Its number within that run."""
    seed_scope: str | None
    """Whether the seed belongs to the `attempt`, a `batch` or the whole `run`."""
    appearance: int | None
    """The number of its appearance group. Null if it is in none."""
    appearance_seed: int | None
    """The seed that built that group, if it was recorded."""
    appearance_inferred: bool
    """The group was inferred from frames, and not recorded."""
    episode_status: str | None
    """What became of its episode, as in the [`attempts` view](views.md)."""
    stage: str | None
    """The curriculum stage that was in force."""
    level: int | None
    """Its environment's difficulty level."""
    metrics: dict[str, float]
    """The numbers that the collector measured, by name."""
    phases: list[Phase]
    """Its named parts, in order."""

    @property
    def seed_in_words(self) -> str:
        if self.seed is None:
            return "not recorded"
        return str(self.seed) + (
            f" (of the whole {self.seed_scope})" if self.seed_scope in ("batch", "run") else ""
        )

    @property
    def appearance_in_words(self) -> str:
        if self.appearance is None:
            return "in no recorded group"
        if self.appearance_inferred:
            return f"group {self.appearance}, inferred from frames"
        return f"group {self.appearance}" + (
            "" if self.appearance_seed is None else f", seed {self.appearance_seed}"
        )


class DrawnValue(Model):
    parameter: str
    """The parameter's name."""
    value: NumberOrText | None
    """The number or the category that was drawn."""
    read_back: float | None
    """What the simulator reported for it, if that was recorded."""
    frame: int | None
    """For a draw made during the attempt: when."""
    bucket: str | None
    """The mixture bucket that it came from."""
    unit: str | None
    """The parameter's unit, if it declares one."""
    requested: str
    """The distribution in force for this attempt, in words."""
    low: float | None
    """The least value that this distribution gives. Null if it has no bounds."""
    high: float | None
    """The greatest value that it gives. Null if it has no bounds."""
    is_logarithmic: bool
    """The distribution is log-uniform."""
    is_boolean: bool = False
    """Its `value` of 1 or 0 stands for true or false."""

    def in_words(self, value: float | str | None) -> str:
        """Its own value, or another of the same parameter."""
        if value is not None and self.is_boolean:
            return truth(value)
        return value if isinstance(value, str) else number(value)


class Details(Document):
    """What `show` gives for one episode or attempt: its seeds, its draws and how it ended."""

    episode_index: int | None
    """Null for an attempt that has no episode."""
    task: str | None
    """The task's text, if it was recorded."""
    frame_count: int | None
    """How many frames it lasted, if that is known."""
    attempt: AttemptFacts | None
    """Null for an episode that no attempt is known to have made."""
    draws: list[DrawnValue] = []
    """What the attempt drew, in the order of the parameters."""
    failures_before: list[AttemptBrief] = []
    """The attempts that failed since the previous success, in the same run and environment."""
    appearance_episodes: list[int] = []
    """Every episode in the same appearance group."""
    sides: list[str] = []
    """The sides of the split that hold this episode."""
    appearance_sides: dict[str, list[int]] = {}
    """The episodes that each side of the split has in the same appearance group."""
    split: SplitSummary | None = None
    """The split that applies, if there is one."""
    no_frames_because: str | None = None
    """Why there is nothing to watch. Null if there is."""
    findings: list[Finding] = []
    """What could not be read, of this attempt or episode or of the whole dataset."""


def details_of(
    catalog: Catalog, episode: int | None, attempt: int | None, split: Split | None
) -> tuple[Details, Footage]:
    _require_one(episode, attempt)
    return (
        episode_details(catalog, episode, split)
        if episode is not None
        else attempt_details(catalog, attempt or 0, split)
    )


def footage_of(catalog: Catalog, episode: int | None, attempt: int | None) -> Footage:
    _require_one(episode, attempt)
    if episode is None:
        return attempt_footage(catalog, attempt_row(catalog, attempt or 0)["attempt"])
    _require_episode(catalog, episode)
    return episode_footage(catalog.dataset, episode)


def _require_one(episode: int | None, attempt: int | None) -> None:
    if (episode is None) == (attempt is None):
        raise AuditError("give --episode or --attempt" + ", not both" * (episode is not None))


def write_frames(path: Path, catalog: Catalog, details: Details, footage: Footage) -> None:
    """As a labelled contact sheet."""
    IMAGE_FILE.require_writable(path)
    tiles = footage_tiles(
        catalog.dataset, footage, details.attempt.failure_frame if details.attempt else None
    )
    title, subtitle = details_title(details)
    write_contact_sheet(path, [f"{catalog.dataset.name}: {title}", subtitle], tiles)


def details_title(details: Details) -> list[str]:
    """Two lines that identify an attempt, as on a contact sheet."""
    attempt = details.attempt
    names = [f"Episode {details.episode_index}"] * (details.episode_index is not None)
    if attempt is None:
        return [*names, details.task or ""]
    names.append(f"{'attempt' if names else 'Attempt'} {attempt.attempt} ({attempt.what_happened})")
    return [
        ", ".join(names),
        f"runtime seed {attempt.seed_in_words}, appearance {attempt.appearance_in_words}",
    ]


def episode_details(catalog: Catalog, episode: int, split: Split | None = None) -> tuple[Details, Footage]:
    found = _require_episode(catalog, episode)
    attempt = catalog.value("SELECT attempt FROM episodes WHERE episode_index = $episode", episode=episode)
    if attempt is not None:
        return attempt_details(catalog, attempt, split)
    footage = episode_footage(catalog.dataset, episode)
    details = Details(
        episode_index=episode,
        task=found.task,
        frame_count=found.length,
        attempt=None,
        sides=split.sides_of(episode) if split else [],
        split=summarize_split(catalog, split),
        no_frames_because=footage.why_none,
        findings=_concerning(catalog, None, episode),
    )
    return details, footage


def attempt_details(catalog: Catalog, attempt: int, split: Split | None = None) -> tuple[Details, Footage]:
    row = attempt_row(catalog, attempt)
    record, episode = catalog.provenance.record(attempt), row["episode_index"]
    footage = attempt_footage(catalog, attempt)
    row = row | {
        "appearance_inferred": row["appearance"] is not None and APPEARANCE in catalog.inferred_groups
    }
    facts = {name: row[name] for name in AttemptFacts.model_fields.keys() - {"metrics", "phases"}}
    same_look = catalog.column(
        "SELECT episode_index FROM episodes WHERE appearance = $appearance ORDER BY 1",
        appearance=row["appearance"],
    )
    details = Details(
        episode_index=episode,
        task=row["task"] if episode is None else catalog.dataset.episodes[episode].task,
        frame_count=footage.frame_count or row["frame_count"],
        attempt=AttemptFacts(**facts, metrics=record.metrics, phases=record.phases),
        draws=drawn_values(catalog, row),
        failures_before=failures_before(catalog, row),
        appearance_episodes=same_look,
        sides=split.sides_of(episode) if split else [],
        appearance_sides=_appearance_sides(catalog, split, same_look) if split else {},
        split=summarize_split(catalog, split),
        no_frames_because=footage.why_none,
        findings=_concerning(catalog, attempt, episode),
    )
    return details, footage


def attempt_row(catalog: Catalog, attempt: int) -> Row:
    """Its row of the `attempts` view."""
    rows = catalog.attempt_rows([attempt])
    if not rows:
        known = catalog.column("SELECT attempt FROM attempts")
        has = (
            f"the provenance has {named('attempt', known)}"
            if known
            else "no attempt was recorded"
            if catalog.provenance.runs
            else "the dataset has no readable provenance"
        )
        raise AuditError(f"there is no attempt {attempt}; {has}")
    return rows[0]


def drawn_values(catalog: Catalog, attempt: Row) -> list[DrawnValue]:
    """An attempt's draws, each with the range in force for it, in the order of the parameters."""
    order = {parameter.name: position for position, parameter in enumerate(catalog.parameters)}
    draws = catalog.provenance.draws.of_attempt(attempt["attempt"])
    rows = draws.filter(pc.is_in(draws["parameter"], pa.array(order, pa.string()))).to_pylist()
    rows += [
        dict.fromkeys(draws.column_names) | {"parameter": each.name, "value": attempt[each.column]}
        for each in catalog.parameters
        if each.statistic and attempt[each.column] is not None
    ]
    values = []
    for row in sorted(rows, key=lambda r: (order[r["parameter"]], r["frame"] is not None, r["frame"])):
        parameter = catalog.parameters[order[row["parameter"]]]
        distribution = parameter.distribution(attempt["run_id"], attempt["stage"])
        low, high = (distribution and distribution.bounds()) or (None, None)
        values.append(
            DrawnValue(
                parameter=parameter.name,
                value=row["label"] if row["value"] is None else row["value"],
                read_back=row["read_back"],
                frame=row["frame"],
                bucket=row["bucket"],
                unit=parameter.unit,
                requested=str(distribution or "no declared range"),
                low=low,
                high=high,
                is_logarithmic=isinstance(distribution, LogUniform),
                is_boolean=parameter.is_boolean,
            )
        )
    return values


def failures_before(catalog: Catalog, attempt: Row) -> list[AttemptBrief]:
    rows = catalog.rows(
        f"""
        WITH earlier AS (
            SELECT {_ATTEMPT_BRIEF} FROM attempts
            WHERE run_id = $run_id AND env_index IS NOT DISTINCT FROM $env_index AND attempt < $attempt
        )
        FROM earlier
        WHERE attempt > (SELECT coalesce(max(attempt), -1) FROM earlier WHERE outcome = 'success')
            AND outcome <> 'unknown'
        ORDER BY attempt
        """,
        **{name: attempt[name] for name in ("run_id", "env_index", "attempt")},
    )
    return [AttemptBrief(**row) for row in rows]


def _appearance_sides(catalog: Catalog, split: Split, same_look: list[int]) -> dict[str, list[int]]:
    for group in group_sides(catalog, split, APPEARANCE):
        ours = (
            e
            for side, episodes in group.episodes.items()
            if split.catalog_of(side, catalog) is catalog
            for e in episodes
        )
        if next(ours, None) in same_look:
            return {side: group.episodes[side] for side in split.sides if side in group.episodes}
    return {}


def _concerning(catalog: Catalog, attempt: int | None, episode: int | None) -> list[Finding]:
    """Findings that name it, and those about the whole dataset."""
    return [
        finding
        for finding in catalog.reading_findings()
        if attempt in finding.attempts
        or episode in finding.episodes
        or not (finding.attempts or finding.episodes)
    ]


def _require_episode(catalog: Catalog, episode: int) -> Episode:
    if episode not in catalog.dataset.episodes:
        has = named("episode", catalog.dataset.episodes) if catalog.dataset.episodes else "none"
        raise AuditError(f"there is no episode {episode}; the dataset has {has}")
    return catalog.dataset.episodes[episode]

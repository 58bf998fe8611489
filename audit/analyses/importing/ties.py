"""Which record made which episode. Where that is in doubt, the record gets none."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from dr_audit.audit.analyses.importing.by_index import CLAIMED_TWICE, check_indices
from dr_audit.audit.analyses.importing.by_values import Candidates, EpisodeSeries
from dr_audit.audit.analyses.importing.runs import flat_columns
from dr_audit.audit.analyses.importing.sources import Source, reading
from dr_audit.audit.catalog.matching import with_equal_values
from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.source_records import RecordedValues, as_arrow
from dr_audit.schemas.records import Tie

_SHARED = "several records and episodes have the same values, and nothing tells them apart"
_OTHER_VALUES = "the stated episode has other values than the record"
_UNREADABLE = "the episode's rows cannot be read"


class Record(NamedTuple):
    source: int
    row: int


@dataclass
class Ties:
    episodes: dict[Record, tuple[int, Tie]] = field(default_factory=dict)
    doubts: dict[Record, str] = field(default_factory=dict)
    """Why a record that seems to have an episode gets none."""
    notes: list[str] = field(default_factory=list)

    def doubt(self, record: Record, why: str) -> None:
        self.episodes.pop(record, None)
        self.doubts[record] = why


def tie(dataset: Dataset, sources: Sequence[Source], progress: Progress) -> Ties:
    ties = Ties()
    candidates = dict(_candidates(dataset, sources, progress))
    stated, own = dict[Record, int](), dict[Record, int]()
    for number, source in enumerate(sources):
        indices = enumerate(source.records.attempts["episode_index"].to_pylist())
        (own if source.kind.describes_episodes else stated).update(
            (Record(number, row), episode) for row, episode in indices if episode is not None
        )
    _tie_by_values(ties, sources, candidates, stated)
    if records := [record for record in stated if record not in candidates]:
        attempts = pa.concat_tables(
            source.records.attempts.take(pa.array([r.row for r in records if r.source == number], pa.int64()))
            for number, source in enumerate(sources)
        )
        checked = check_indices(dataset, attempts)
        ties.episodes |= {records[at]: (stated[records[at]], "index") for at in checked.sound}
        ties.doubts |= {records[at]: why for at, why in checked.doubts.items()}
        ties.notes += checked.notes
    _require_lasting(ties, dataset)
    ties.episodes |= {record: (e, "content") for record, e in own.items() if e in dataset.fingerprints}
    return ties


def _candidates(
    dataset: Dataset, sources: Sequence[Source], progress: Progress
) -> Iterator[tuple[Record, Candidates | None]]:
    series = None
    for number, source in enumerate(sources):
        if source.records.values:
            series = series or EpisodeSeries(dataset, progress)
            with reading(source.path):
                found = series.candidates(_reported(source.records.values(), len(source.records), progress))
            yield from ((Record(number, row), each) for row, each in found.items())


def _reported(values: RecordedValues, total: int, progress: Progress) -> RecordedValues:
    for done, each in enumerate(values, 1):
        yield each
        progress("Matching values", done, total)


def _tie_by_values(
    ties: Ties, sources: Sequence[Source], found: dict[Record, Candidates | None], stated: dict[Record, int]
) -> None:
    most = Counter[int]()
    for each in set(filter(None, found.values())):
        for episode in each.episodes:
            most[episode] = max(most[episode], each.shared)
    rivals = defaultdict(list)
    for record, best in found.items():
        if best and best.shared == most[best.episodes[0]]:
            rivals[best.episodes].append(record)
        elif record in stated:
            ties.doubt(record, _OTHER_VALUES)
    contents = _Contents(sources)
    for episodes, records in rivals.items():
        if len(records) == len(episodes) == 1:
            ties.episodes[records[0]] = episodes[0], "content"
        elif Counter(stated.get(record) for record in records) == Counter(episodes):
            ties.episodes |= {record: (stated[record], "index") for record in records}
        elif len(records) == len(episodes) and len(set(map(contents.of, records))) == 1:
            # The records say the same, so it cannot matter which of them gets which episode.
            ties.episodes |= {r: (episode, "content") for r, episode in zip(records, episodes, strict=True)}
        else:
            ties.doubts |= dict.fromkeys(records, _SHARED)


class _Contents:
    """All that a record says, but for its name."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._columns: dict[int, list[pa.Array]] = {}

    def of(self, record: Record) -> Hashable:
        records = self._sources[record.source].records
        if record.source not in self._columns:
            grouped = (
                c for g in records.groups.values() for c in (g.seed, g.label, g.index) if c is not None
            )
            self._columns[record.source] = [
                *records.attempts.drop_columns(["name", "env_index"]).columns,
                *flat_columns(records.draws).values(),
                *map(as_arrow, grouped),
            ]
        return records.collector, *(column[record.row].as_py() for column in self._columns[record.source])


def _require_lasting(ties: Ties, dataset: Dataset) -> None:
    """Keep only the ties that opening the dataset will find again, by the episodes' fingerprints."""
    claims = Counter(episode for episode, _ in ties.episodes.values())
    for record, (episode, _) in list(ties.episodes.items()):
        if claims[episode] > 1 or episode not in dataset.fingerprints:
            ties.doubt(record, CLAIMED_TWICE if claims[episode] > 1 else _UNREADABLE)
    tied = [(record, dataset.fingerprints[episode]) for record, (episode, _) in ties.episodes.items()]
    for records, episodes in with_equal_values(tied, dataset.fingerprints.items()):
        for record in records if len(records) < len(episodes) else ():
            ties.doubt(record, _SHARED)

"""Which attempt made which episode. Where that is in doubt, the attempt gets no episode at all.

A fingerprint settles it. Without one (the course's sidecar), the recorded index holds only while the
dataset still has the numbering and the lengths that the record describes.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.catalog.matching import with_equal_values
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.text import count, named
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.provenance.load import Provenance

_RELINK = "If the dataset was edited, run `dr-audit relink DATASET --from ORIGINAL`."
_IMPORT = " If `dr-audit import` left them untied, it says why when it is run again."

_LINK_SCHEMA = pa.schema(
    {
        "attempt": pa.int64(),
        "episode_index": pa.int64(),
        "episode_status": pa.string(),
        "link_note": pa.string(),
        "tied_by": pa.string(),
    }
)


@dataclass(slots=True)
class _Claim:
    """An attempt that says it has an episode, and what became of that."""

    attempt: int
    run_id: str
    hint: int | None
    frame_count: int | None
    fingerprint: str | None
    status: str
    imported_by: str | None
    episode: int | None = None
    note: str | None = None

    @property
    def tied_by(self) -> str | None:
        if self.episode is None:
            return None
        return self.imported_by or ("content" if self.fingerprint else "index")

    def link(self, episode: int | None) -> None:
        self.episode, self.status = episode, "saved"

    def reject(self, note: str) -> None:
        self.episode, self.status, self.note = None, "unmatched", note


@dataclass(frozen=True)
class Links:
    table: pa.Table
    """A row for each attempt that claims an episode."""
    findings: list[Finding]


def link_episodes(dataset: Dataset, provenance: Provenance) -> Links:
    claims = _claims(provenance)
    live = {run.run_id for run in provenance.runs if run.status == "recording"}
    _link_by_content(dataset, [claim for claim in claims if claim.fingerprint], live)
    renumbered = _renumbered(dataset, claims)
    _link_by_index(dataset, [claim for claim in claims if not claim.fingerprint], renumbered)
    _reject_shared(claims)
    columns = [
        [getattr(claim, name) for claim in claims]
        for name in ("attempt", "episode", "status", "note", "tied_by")
    ]
    findings = list(_findings(dataset, provenance, claims)) if provenance.runs else []
    return Links(pa.table(columns, schema=_LINK_SCHEMA), findings)


def _claims(provenance: Provenance) -> list[_Claim]:
    columns = [
        "attempt",
        "run_id",
        "episode_index",
        "frame_count",
        "fingerprint",
        "episode_status",
        "tied_by",
    ]
    table = provenance.attempts.select(columns)
    table = table.filter(pc.is_in(table["episode_status"], pa.array(["saved", "pending"])))
    return [_Claim(*row) for row in zip(*table.to_pydict().values(), strict=True)]


def _link_by_content(dataset: Dataset, claims: list[_Claim], live: set[str]) -> None:
    if not claims:
        return
    found = dataset.fingerprints
    comparable = []
    # A closed episode outranks one lost in a crash and recorded again under the same index.
    closed = {claim.hint for claim in claims if claim.status == "saved"}
    for claim in claims:
        if claim.status == "pending" and (claim.hint in closed or claim.hint not in found):
            claim.status = "pending" if claim.run_id in live else "lost"
        elif claim.hint in dataset.episodes and claim.hint not in found:
            claim.link(claim.hint)  # its rows are unreadable, which is a finding of its own
        else:
            comparable.append((claim, claim.fingerprint))
    alike = with_equal_values(comparable, found.items())
    # Among episodes with equal values only the index tells, and only while nothing shows an edit.
    edited = any(episodes and twins[0].hint not in episodes for twins, episodes in alike if not twins[1:])
    for twins, episodes in alike:
        in_place = not edited and {claim.hint for claim in twins} == set(episodes)
        for claim in twins:
            if in_place or len(twins) == len(episodes) == 1:
                claim.link(claim.hint if in_place else episodes[0])
            elif episodes:
                claim.reject(
                    f"{count(len(twins), 'attempt')} and {count(len(episodes), 'episode')} share the values"
                )
            elif claim.status == "pending":
                claim.status = "lost"
            else:
                claim.reject(f"no episode has the values that it recorded as episode {claim.hint}")


def _renumbered(dataset: Dataset, claims: list[_Claim]) -> str | None:
    """Why recorded indices cannot be trusted, if they cannot."""
    kept = [claim for claim in claims if claim.status == "saved"]
    numbered = max(dataset.episodes, default=-1) + 1
    if dataset.listing.faults:
        numbered = max(numbered, dataset.info.total_episodes or 0)
    if numbered not in (len(kept), max((claim.hint or 0 for claim in kept), default=-1) + 1):
        return f"the provenance has {count(len(kept), 'episode')}, the dataset {len(dataset.episodes):,}"
    misfits = [claim for claim in kept if not claim.fingerprint and _wrong_length(dataset, claim)]
    if {claim.frame_count for claim in misfits} & {
        dataset.episodes[claim.hint or 0].length for claim in misfits
    }:
        return "the episodes' lengths are in another order than the provenance records"
    return None


def _wrong_length(dataset: Dataset, claim: _Claim) -> bool:
    episode = None if claim.hint is None else dataset.episodes.get(claim.hint)
    if episode is None or claim.frame_count is None:
        return False
    return claim.frame_count not in (episode.length, episode.declared_length)


def _out_of_order(dataset: Dataset, claims: list[_Claim]) -> set[int]:
    """The attempts whose recorded indices have changed places, which equal lengths would hide."""
    claimants = Counter(claim.hint for claim in claims)
    hints = {c.attempt: c.hint or 0 for c in claims if c.hint in dataset.episodes and claimants[c.hint] == 1}
    return {
        attempt for attempt, due in zip(hints, sorted(hints.values()), strict=True) if hints[attempt] != due
    }


def _link_by_index(dataset: Dataset, claims: list[_Claim], renumbered: str | None) -> None:
    misplaced = _out_of_order(dataset, claims)
    for claim in claims:
        if renumbered:
            claim.reject(renumbered)
        elif claim.attempt in misplaced:
            claim.reject("episodes are saved in the order of their attempts, and these are not")
        elif claim.hint is None:
            claim.reject("its record does not say which episode it is")
        elif claim.hint not in dataset.episodes:
            claim.reject(f"it was saved as episode {claim.hint}, which the dataset does not have")
        elif _wrong_length(dataset, claim):
            length = dataset.episodes[claim.hint].length
            claim.reject(f"it recorded {claim.frame_count} frames, but episode {claim.hint} has {length}")
        else:
            claim.link(claim.hint)


def _reject_shared(claims: list[_Claim]) -> None:
    claimants = Counter(claim.episode for claim in claims)
    for claim in claims:
        if claim.episode is not None and claimants[claim.episode] > 1:
            claim.reject(f"{claimants[claim.episode]} attempts claim episode {claim.episode}")


def _findings(dataset: Dataset, provenance: Provenance, claims: list[_Claim]) -> Iterator[Finding]:
    remedy = _RELINK + _IMPORT * any(run.imported for run in provenance.runs)
    unmatched = [claim for claim in claims if claim.status == "unmatched"]
    orphans = dataset.episodes.keys() - {claim.episode for claim in claims}
    if (
        any(finding.rule == "provenance-unreadable" for finding in provenance.findings)
        or provenance.is_recording
    ):
        orphans = set()
    if unmatched:
        attempts = [claim.attempt for claim in unmatched]
        notes = {claim.note for claim in unmatched}
        yield Finding(
            rule="provenance-mismatch",
            message=f"{named('attempt', attempts)} cannot be matched to an episode"
            + (f": {unmatched[0].note}" if len(notes) == 1 else ""),
            episodes=list(orphans),
            attempts=attempts,
            evidence=[f"attempt {claim.attempt}: {claim.note}" for claim in unmatched[:5] if len(notes) > 1],
            remedy=remedy,
        )
    elif orphans:
        yield Finding(
            rule="provenance-mismatch",
            message=f"no attempt in the provenance made {named('episode', orphans)}",
            episodes=list(orphans),
            remedy=remedy,
        )
    elif moved := [claim for claim in claims if claim.episode not in (None, claim.hint)]:
        yield Finding(
            rule="provenance-stale",
            severity="warning",
            message=f"{count(len(moved), 'episode')} no longer at the recorded index, but matched by content",
            episodes=[claim.episode for claim in moved if claim.episode is not None],
            attempts=[claim.attempt for claim in moved],
            remedy=_RELINK,
        )

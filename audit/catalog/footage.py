"""What there is to watch of an attempt: its episode, its clips, or the reason for neither."""

from dr_audit.audit.catalog.catalog import Catalog
from dr_audit.audit.sources.frames import Footage, episode_footage


def attempt_footage(catalog: Catalog, attempt: int) -> Footage:
    (row,) = catalog.attempt_rows([attempt])
    if row["episode_index"] is not None:
        return episode_footage(catalog.dataset, row["episode_index"])
    record = catalog.provenance.record(attempt)
    if record.clips and record.frame_count:
        return Footage(
            record.frame_count, tuple(record.clips), None, tuple(record.clips.items()), record.trace
        )
    doubt = catalog.value("SELECT link_note FROM links WHERE attempt = $attempt", attempt=attempt)
    reasons = {
        "unmatched": f"It cannot be matched to an episode: {doubt}.",
        "pending": "Its episode is pending: LeRobot has not closed the files yet.",
        "removed": "Its episode was removed by an edit.",
        "lost": "Its episode was lost in a crash.",
    }
    unsaved = "It was not saved as an episode, and " + (
        f"has no clip: {record.clip_note}." if record.clip_note else "has no clip."
    )
    why_none = reasons.get(
        row["episode_status"], "It is still running." if row["outcome"] == "running" else unsaved
    )
    return Footage(record.frame_count or 0, trace=record.trace, why_none=why_none)

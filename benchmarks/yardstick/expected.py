"""The rules that count as finding each kind of fault. A kind with none is always missed.

When a rule is added, merged or renamed, change this table. No dataset needs generating again.
"""

_COPY = "content-leak"
_UNAPPLIED = "draw-not-applied read-back-differs"
_LOOK_UNAPPLIED = "draw-not-applied draw-not-shown"

_RULES = {
    # Leakage
    "group-on-both-sides": "group-leak",
    "episode-on-both-sides": "episode-leak",
    "seed-ranges-overlap": "seed-leak",
    "rollout-seeds-collected": "rollout-seed-leak",
    "same-scene-other-seed": "scene-leak",
    "episode-copied": _COPY,
    "episode-copied-without-split": "duplicate-episodes",
    "copy-with-noise": _COPY,
    "copy-darker": _COPY,
    "copy-resampled": _COPY,
    "copy-of-tail": _COPY,
    "trajectory-in-another-look": f"{_COPY} scene-leak",
    "statistics-include-eval": "stats-include-eval",
    "split-that-the-trainer-ignores": "splits-not-trained",
    # Randomization
    "mass-unapplied": _UNAPPLIED,
    "friction-unapplied": _UNAPPLIED,
    "friction-masked": "friction-masked",
    "draws-accumulate": "read-back-differs",
    "every-reset-the-same": f"reset-constant {_UNAPPLIED}",
    "same-seed-other-draws": "seed-draws-differ",
    "curriculum-edits-a-copy": "stage-no-effect",
    "heavy-objects-never-kept": "selection-effect",
    "failure-saved-as-success": "failure-saved-as-success",
    "rollouts-joined": "rollouts-joined",
    "provenance-dropped": "provenance-missing",
    "provenance-stale": "provenance-stale provenance-mismatch",
    # Do the draws show?
    "table-colour-unapplied": _LOOK_UNAPPLIED,
    "light-unapplied": _LOOK_UNAPPLIED,
    "no-appearance-applied": _LOOK_UNAPPLIED,
    "red-and-blue-swapped": "colours-swapped",
    # Two conventions in one dataset
    "cohort-in-degrees": "two-conventions",
    "joint-zero-moved": "two-conventions",
    "gripper-reversed": "two-conventions",
    "cohort-joints-out-of-order": "two-conventions",
    "frames-upside-down": "frames-flipped",
    "cameras-swapped": "camera-swapped",
    # Streams that disagree in time or meaning
    "observation-after-action": "observation-after-action",
    "action-copies-state": "action-copies-state",
    "action-in-degrees": "action-unit",
    "action-normalized": "action-unit",
    "action-joints-out-of-order": "action-joint-order",
    "joint-stored-as-zero": "joint-zero",
    "pictures-trail-rows": "frames-trail-rows",
    # Design
    "few-distinct-starts": "draw-few-values",
    "task-told-by-background": "appearance-tells-task",
    "eval-task-never-trained": "eval-task-untrained",
    "task-names-another-object": "task-names-other-object",
    # Frames
    "first-frame-stale": "first-frame-stale",
    "last-frame-of-next-episode": "last-frame-reset",
    "camera-freezes": "camera-frozen",
    "black-frames-with-specks": "frames-blank",
    "camera-stored-twice": "camera-duplicate",
    "frames-of-another-episode": "frames-repeated episode-unlike-group",
    "video-of-another-episode": "frames-repeated frames-unlike-record",
    "depth-in-the-wrong-unit": "depth-unit",
    # Values and statistics
    "non-finite-value": "non-finite",
    "buffer-reused": "rows-repeated",
    "statistics-of-other-data": "stats-mismatch",
    "image-deviation-of-zero": "stats-invalid",
    "quantiles-averaged-over-episodes": "stats-quantiles",
    # Files and pointers
    "video-too-long": "video-length",
    "one-video-too-short": "video-length",
    "windows-overlap": "video-window-overlap video-ends-early",
    "window-passes-the-end": "video-ends-early",
    "windows-off-the-grid": "video-off-grid",
    "parquet-without-footer": "file-unfinished",
    "numbering-gap": "episode-gap",
    "pointer-to-an-absent-file": "pointer-stale file-missing",
    "row-ranges-do-not-tile": "row-range",
    "stray-data-file": "data-file-stray",
    "video-unreadable": "file-unreadable frames-corrupt",
    "lfs-pointer": "file-lfs-pointer",
    "partial-download": "file-missing",
}
RULES = {kind: set(rules.split()) for kind, rules in _RULES.items()}

NOTED = {
    "split-that-the-trainer-ignores",
    "statistics-include-eval",
    "heavy-objects-never-kept",
    "provenance-dropped",
}
"""Kinds for which a note is enough. Every other needs a warning or an error."""

"""A file that is not where the metadata's version of the format has it, but where another layout does."""

from pathlib import Path

_V3_EPISODES = "meta/episodes/chunk-000/file-000.parquet"
_V3_TASKS = "meta/tasks.parquet"

_RELABEL = "The files are laid out as LeRobot {}, so correct `codebase_version` in meta/info.json to say so."
_AS_V3, _AS_V2 = _RELABEL.format("v3.0"), _RELABEL.format("v2.1 or v2.0")
_MOVE = f"Move it to {_V3_EPISODES}, where LeRobot looks for it."

# For a file that is missing: what may stand in its place, and the remedy.
_ELSEWHERE = {
    "meta/episodes.jsonl": {_V3_EPISODES: _AS_V3, "meta/episodes.parquet": f"{_AS_V3} {_MOVE}"},
    "meta/episodes_stats.jsonl": {_V3_EPISODES: _AS_V3},
    "meta/tasks.jsonl": {_V3_TASKS: _AS_V3},
    "meta/stats.json": {"meta/episodes_stats.jsonl": _RELABEL.format("v2.1")},
    _V3_TASKS: {"meta/tasks.jsonl": _AS_V2},
    _V3_EPISODES: {
        "meta/episodes.parquet": _MOVE,
        "meta/episodes/file-000.parquet": _MOVE,
        "meta/episodes.jsonl": _AS_V2,
    },
}


def found_elsewhere(root: Path, missing: str) -> tuple[str, str] | None:
    """What the dataset has in place of a missing file, and the remedy."""
    places = dict(_ELSEWHERE.get(missing, {}))
    match missing.split("/"):
        case ["videos", outer, inner, _] if not (root / "videos" / outer / inner).exists():
            # v3.0 has the camera's folder above the chunk's, and v2 below it.
            places[f"videos/{inner}/{outer}"] = "Correct `video_path` in meta/info.json to name these files."
    return next(((path, remedy) for path, remedy in places.items() if (root / path).exists()), None)

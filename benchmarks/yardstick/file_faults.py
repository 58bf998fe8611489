"""Faults of a finished dataset and of its split. Each gets the folder and the episodes to hit.

One that cannot choose its episodes returns those that it hit, or none if no finding need name any.
"""

import json
import shutil
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dr_audit.schemas.store import PROVENANCE_DIR

from .collect import ACTION, DEPTH, IMAGES, STATE
from .kinds import FEW, PART, WHOLE, kind, second_half
from .writer import DATA, EPISODES, INFO, QUANTILES, STATS, statistics


@contextmanager
def _rows(path):
    table = pq.read_table(path)
    rows = table.to_pylist()
    yield rows
    pq.write_table(pa.Table.from_pylist(rows, table.schema), path)


@contextmanager
def _json(path):
    content = json.loads(path.read_text())
    yield content
    path.write_text(json.dumps(content))


def _shift(root, hit, amounts):
    """Adds to the episode list's columns that end in the given names."""
    with _rows(root / EPISODES) as entries:
        for episode in hit:
            for column in entries[episode]:
                entries[episode][column] += amounts.get(
                    column.split("/")[-1], type(entries[episode][column])()
                )


def _column(root, key):
    return np.array(pq.read_table(root / DATA)[key].to_pylist())


def _last_video(root):
    """Its path, and its episodes."""
    path = max(root.glob("videos/*/*/*.mp4"))
    files = pq.read_table(root / EPISODES)[f"videos/{path.parts[-3]}/file_index"].to_numpy()
    return path, np.flatnonzero(files == files.max()).tolist()


def _fps(root):
    return json.loads((root / INFO).read_text())["fps"]


# Splits.


def _through_a_group(episodes):
    return {"eval": f"{episodes - 5}:{episodes}"}


@kind("files", WHOLE, needs=lambda family: family.grouped, split=_through_a_group)
def group_on_both_sides(root, hit):
    """The split is the fault."""


@kind("files", WHOLE, split=lambda episodes: {"train": "0:10", "eval": f"8:{episodes}"})
def episode_on_both_sides(root, hit):
    return [8, 9]


@kind("files", WHOLE, split=lambda episodes: {"eval_seeds": "0:1000000000"})
def rollout_seeds_collected(root, hit):
    """The split is the fault."""


@kind("files", WHOLE, split=second_half)
def statistics_include_eval(root, hit):
    """The writer's default, as it is LeRobot's."""


@kind("files", WHOLE)
def split_that_the_trainer_ignores(root, hit):
    with _json(root / INFO) as info:
        info["splits"] = {"train": f"0:{len(hit) // 2}", "test": f"{len(hit) // 2}:{len(hit)}"}


# Provenance.


@kind("files", WHOLE)
def provenance_dropped(root, hit):
    shutil.rmtree(root / PROVENANCE_DIR)


@kind("files", FEW, spreads=True)
def provenance_stale(root, hit):
    """Deletes an episode as LeRobot's tool does, but leaves the provenance, and the video's frames."""
    gone = hit[0]
    with _rows(root / DATA) as rows, _rows(root / EPISODES) as entries, _json(root / INFO) as info:
        length = entries.pop(gone)["length"]
        rows[:] = [row for row in rows if row["episode_index"] != gone]
        for index, row in enumerate(rows):
            row.update(index=index, episode_index=row["episode_index"] - (row["episode_index"] > gone))
        for entry in entries[gone:]:
            entry["episode_index"] -= 1
            entry["dataset_from_index"] -= length
            entry["dataset_to_index"] -= length
        info.update(
            total_episodes=len(entries), total_frames=len(rows), splits={"train": f"0:{len(entries)}"}
        )
    with _json(root / STATS) as stats:
        stats |= {key: statistics(_column(root, key)) for key in (STATE, ACTION)}
    return []


# Files and pointers.


@kind("files", WHOLE)
def parquet_without_footer(root, hit):
    (root / DATA).write_bytes((root / DATA).read_bytes()[:-200])


@kind("files", ("half",), spreads=True)
def numbering_gap(root, hit):
    for name in (DATA, EPISODES):
        with _rows(root / name) as rows:
            for row in rows:
                row["episode_index"] += 2 * (row["episode_index"] in hit)
    return []


@kind("files", FEW, neighbours=True)
def windows_overlap(root, hit):
    _shift(root, hit, dict.fromkeys(("from_timestamp", "to_timestamp"), 5 / _fps(root)))


@kind("files", FEW)
def window_passes_the_end(root, hit):
    last = _last_video(root)[1][-1:]
    _shift(root, last, dict.fromkeys(("from_timestamp", "to_timestamp"), 5 / _fps(root)))
    return last


@kind("files", neighbours=True)
def windows_off_the_grid(root, hit):
    _shift(root, hit, dict.fromkeys(("from_timestamp", "to_timestamp"), 0.3 / _fps(root)))


@kind("files", PART)
def pointer_to_an_absent_file(root, hit):
    with _rows(root / EPISODES) as entries:
        for episode in hit:
            entries[episode]["data/file_index"] = 7


@kind("files", PART, neighbours=True)
def row_ranges_do_not_tile(root, hit):
    _shift(root, hit, {"dataset_from_index": 2, "dataset_to_index": 2})


@kind("files", WHOLE)
def stray_data_file(root, hit):
    shutil.copy(root / DATA, (root / DATA).with_name("file-001.parquet"))


@kind("files", ("half", "all"))
def video_unreadable(root, hit):
    path, episodes = _last_video(root)
    path.write_bytes(np.random.default_rng(0).bytes(path.stat().st_size))
    return episodes


@kind("files", ("half", "all"))
def lfs_pointer(root, hit):
    path, episodes = _last_video(root)
    path.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1234\n")
    return episodes


@kind("files", ("half", "all"))
def partial_download(root, hit):
    path, episodes = _last_video(root)
    path.unlink()
    return episodes


_WITH_DEPTH = {"needs": lambda family: family.robot != "pusht", "settings": {"depth": True}, "episodes": 4}


@kind("files", WHOLE, **_WITH_DEPTH)
def depth_in_the_wrong_unit(root, hit):
    with _json(root / INFO) as info:
        info["features"][DEPTH]["info"]["depth_unit"] = "m"


@kind("files", WHOLE, healthy=True, **_WITH_DEPTH)
def depth_in_millimetres(root, hit):
    """The depth camera is all that is added."""


# Statistics.


@kind("files", WHOLE)
def statistics_of_other_data(root, hit):
    with _json(root / STATS) as stats:
        stats[STATE] = statistics(_column(root, STATE) * 1.5 + 0.2)


@kind("files", WHOLE)
def image_deviation_of_zero(root, hit):
    with _json(root / STATS) as stats:
        for key in stats:
            if key.startswith(IMAGES):
                stats[key]["std"] = [[[0.0]]] * 3


@kind(
    "files",
    WHOLE,
    needs=lambda family: family.robot in ("gantry", "rover"),
    settings={"starts_in_line": True},
)
def quantiles_averaged_over_episodes(root, hit):
    """One joint hardly moves within an episode, so most of its values fall outside."""
    episodes, state = _column(root, "episode_index"), _column(root, STATE)
    each = [statistics(state[episodes == episode]) for episode in hit]
    with _json(root / STATS) as stats:
        stats[STATE] |= {name: np.mean([one[name] for one in each], 0).tolist() for name in QUANTILES}


@kind("files", WHOLE, healthy=True)
def approximate_quantiles(root, hit):
    with _json(root / STATS) as stats:
        for key in (STATE, ACTION):
            rows = _column(root, key)
            stats[key] |= {name: statistics(rows[::7])[name] for name in QUANTILES}


@kind("files", WHOLE, healthy=True, split=second_half)
def statistics_of_training_side(root, hit):
    training = _column(root, "episode_index") < len(hit) // 2
    with _json(root / STATS) as stats:
        stats |= {key: statistics(_column(root, key)[training]) for key in (STATE, ACTION)}


@kind("files", WHOLE, healthy=True)
def stale_index_statistics(root, hit):
    with _json(root / STATS) as stats:
        stats |= {key: statistics(_column(root, key) + 40) for key in ("index", "episode_index")}

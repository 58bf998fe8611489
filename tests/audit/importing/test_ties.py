"""A wrong tie is worse than none."""

from pathlib import Path

import numpy as np
import pytest

from dr_audit.audit.analyses.importing.sources import Source
from dr_audit.audit.analyses.importing.ties import tie
from dr_audit.audit.foundation.work import unreported
from dr_audit.audit.sources.dataset import open_dataset
from dr_audit.audit.sources.importing.kind import import_kinds
from dr_audit.audit.sources.source_records import SourceRecords, attempt_table
from support.importing import LENGTHS, bare_dataset
from support.synthetic import write_dataset


def tied(dataset, values=None, **columns):
    """Each record's episode."""
    attempts = attempt_table(**columns or {"seed": range(len(values))})
    reader = values and (lambda: ((row, {"actions": each}) for row, each in enumerate(values)))
    source = Source(Path("log"), import_kinds()["table"], SourceRecords("test", attempts, values=reader))
    ties = tie(dataset, [source], unreported)
    return [ties.episodes.get((0, row), [None])[0] for row in range(len(attempts))]


def demos(count, seed=0):
    """Of one length, with a scripted gripper."""
    random = np.random.default_rng(seed)
    return [np.column_stack([random.normal(size=(10, 6)), np.arange(10) > 4]) for _ in range(count)]


def converted(tmp_path, actions):
    write_dataset(tmp_path / "data", [{"action": np.asarray(each, np.float32)} for each in actions])
    return open_dataset(tmp_path / "data")


CONVERTERS = {
    "unchanged": lambda actions: actions,
    "last frame dropped": lambda actions: actions[:-1],
    "first frame dropped": lambda actions: actions[1:],
    "joints rearranged": lambda actions: actions[:-1, ::-1],
    "some joints left out": lambda actions: actions[:, :3],
    "gripper rewritten": lambda actions: np.column_stack([actions[:, :6], 1 - 2 * actions[:, 6]]),
    "padded": lambda actions: np.pad(actions, ((0, 0), (0, 25))),
}


@pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)
def test_values_survive_what_converters_do(tmp_path, convert):
    records = demos(13)
    order = [n for n in sorted(range(13), key=str) if n != 5]
    dataset = converted(tmp_path, [convert(records[n]) for n in order] + [convert(demos(1, 9)[0])])
    assert tied(dataset, records) == [order.index(n) if n in order else None for n in range(13)]


def test_a_shared_gripper_or_a_changed_value_ties_nothing(tmp_path):
    (episode,), (other,) = demos(1), demos(1, 1)
    assert tied(converted(tmp_path, [episode]), [other, episode + 1e-3]) == [None, None]


def test_a_record_that_shares_most_joints_is_not_the_missing_one(tmp_path):
    episodes = demos(4)
    near = np.column_stack([episodes[3][:, :1] + 1, episodes[3][:, 1:]])
    dataset = converted(tmp_path, episodes)
    assert tied(dataset, [*episodes[:3], near]) == [0, 1, 2, None]
    assert tied(dataset, [near, *episodes]) == [None, 0, 1, 2, 3]


def test_equal_values_are_tied_only_where_the_choice_cannot_be_wrong(tmp_path):
    twin, other = demos(2)
    dataset, records = converted(tmp_path, [twin, other, twin]), [twin, twin, other]
    assert tied(dataset, records, seed=[1, 2, 3]) == [None, None, 1]
    assert tied(dataset, records, seed=[1, 1, 3]) == [0, 2, 1]
    assert tied(dataset, records, seed=[1, 2, 3], episode_index=[2, 0, 1]) == [2, 0, 1]
    assert tied(dataset, records[1:]) == [None, 1]


def test_values_outrank_a_stated_index(tmp_path):
    records = demos(3)
    assert tied(converted(tmp_path, records[1::-1]), records, episode_index=[0, 1, 1]) == [1, 0, None]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return open_dataset(bare_dataset(tmp_path_factory.mktemp("ties") / "data", tasks=("pick", "push")))


_ = None
ALL = [0, 1, 2, 3, 4, 5]
INDICES = {
    "sound": ({"frame_count": LENGTHS}, ALL),
    "no lengths": ({}, ALL),
    "a part": ({"episode_index": [4, 1]}, [4, 1]),
    "one length is wrong": ({"frame_count": [12, 15, 99, 18, 20, 15]}, [0, 1, _, 3, 4, 5]),
    "two have changed places": ({"frame_count": [15, 12, 12, 18, 20, 15]}, [_, _, _, 3, 4, _]),
    "another dataset": ({"frame_count": [31, 32, 33, 18, 35, 36]}, [_] * 6),
    "steps, not frames": ({"frame_count": [n + 1 for n in LENGTHS]}, ALL),
    "counted from 1": ({"episode_index": [1, 2, 3, 4, 5, 6]}, [_] * 6),
    "an episode was deleted": ({"episode_index": [*ALL, 6]}, [_] * 7),
    "the last was deleted": (
        {"episode_index": [*ALL, 6], "frame_count": [*LENGTHS, 9]},
        [_, _, _, 3, 4, _, _],
    ),
    "attempt numbers": ({"episode_index": [0, 1, 3, 4, 5, 7]}, [_] * 6),
    "claimed twice": ({"episode_index": [0, 1, 1, 3]}, [0, _, _, 3]),
    "tasks in another order": ({"task": ["push", "pick", "pick", "push", "pick", "push"]}, [_] * 6),
    "tasks in other words": ({"task": ["Pick-v1"] * 6}, ALL),
    "a counter of episodes": (
        {"episode_index": [0, 1, 1, 6], "outcome": ["success", "failure", "success", "failure"]},
        [0, _, 1, _],
    ),
    "a failure that was kept": ({"episode_index": [0, 1], "outcome": ["success", "failure"]}, [0, 1]),
}


@pytest.mark.parametrize(("columns", "expected"), INDICES.values(), ids=INDICES)
def test_a_stated_index_is_checked(dataset, columns, expected):
    assert tied(dataset, **{"episode_index": ALL} | columns) == expected

"""The search among thousands of scripted episodes, on values in memory."""

import numpy as np
import pyarrow as pa
import pytest

from dr_audit.audit.analyses.copies.candidates import candidates
from dr_audit.audit.analyses.copies.closeness import Closeness, close_tracks
from dr_audit.audit.analyses.copies.tracks import WIDTH, Projection, Tracks
from dr_audit.audit.foundation.sets import Sets
from dr_audit.audit.sources.dataset import RowBatch
from support.leaks import TIME_CHANGES, VALUE_CHANGES


def scripted(count, dimensions, seed, noise=1e-5, length=40):
    """One home pose, still ends and a two-state gripper. Only `dimensions` numbers tell episodes apart."""
    rng = np.random.default_rng(seed)
    time = np.linspace(0, 1, length)[:, None]
    reach, carry = (
        np.sin(np.clip(ramp, 0, 1) * np.pi / 2) ** 2 for ramp in (time / 0.4 - 0.1, time / 0.4 - 1.4)
    )
    goals = rng.normal(0, 0.5, 18) + rng.uniform(-1, 1, (count, dimensions)) @ rng.normal(
        0, 0.2, (dimensions, 18)
    )
    paths = goals[:, None, :9] * reach + goals[:, None, 9:] * carry + rng.normal(0, noise, (count, length, 9))
    paths[:, :, -1] = 0.04 * (time[:, 0] < 0.5)
    return list(paths)


def tracks_of(episodes):
    rows = np.concatenate(episodes).astype(np.float32)
    table = pa.table({"action": pa.FixedSizeListArray.from_arrays(rows.ravel(), 9)})
    weights = np.linalg.qr(np.random.default_rng(0).normal(size=(9, WIDTH)))[0].astype(np.float32)
    projection = Projection({"action": rows.mean(axis=0)}, {"action": 1.0}, {"action": weights})
    return Tracks(
        [[projection(RowBatch(list(range(len(episodes))), np.cumsum([0, *map(len, episodes)]), table))]]
    )


def matches(episodes):
    return {
        (m.first, m.second) for m in close_tracks(tracks_of(episodes)) if m.closeness >= Closeness.DOUBTFUL
    }


@pytest.mark.parametrize("dimensions", [2, 3, 8])
@pytest.mark.parametrize("noise", [0, 1e-5, 1e-2])
def test_thousands_of_scripted_episodes_have_no_match(dimensions, noise):
    assert matches(scripted(2000, dimensions, seed=dimensions, noise=noise)) == set()


def test_small_datasets_keep_to_the_false_alarm_budget():
    alarms = [bool(matches(scripted(4 + seed % 4 * 8, 2 + seed % 3, seed))) for seed in range(200)]
    assert sum(alarms) <= 1


def test_one_path_with_sensor_noise_has_no_match():
    assert matches(scripted(200, 0, seed=0, noise=1e-2)) == set()


def test_every_kind_of_copy_is_found_among_thousands():
    episodes = scripted(2000, 4, seed=1)
    changes = [
        (values, time) for values in list(VALUE_CHANGES.values())[1:] for time in TIME_CHANGES.values()
    ]
    copies = [values(time(episodes[i])) for i, (values, time) in enumerate(changes)]
    assert matches(episodes + copies) == {(i, 2000 + i) for i in range(len(copies))}


def test_candidates_grow_linearly_and_equal_episodes_count_once():
    assert len(candidates(tracks_of(scripted(4000, 4, seed=0)))) < 4000 * 40
    assert len(tracks_of(scripted(3, 4, seed=0) * 1000)) == 3


def test_a_shared_opening_is_no_match():
    episodes = scripted(20, 4, seed=0)
    episodes[1][:24] = episodes[0][:24]
    assert matches(episodes) == set()


def test_sets_join_through_others():
    assert sorted(map(sorted, Sets([[1, 2], [3, 4], [5], [2, 3]]).all())) == [[1, 2, 3, 4], [5]]


@pytest.mark.parametrize("scale", [1e-5, 1e-4, 3e-4, 1e-3])
def test_the_faintest_noise_is_foreign_to_episodes_that_have_none(scale):
    episodes, rng = scripted(3000, 3, seed=0, noise=0, length=24), np.random.default_rng(1)
    copies = [rows + rng.normal(0, scale, rows.shape) for rows in episodes[:5]]
    assert matches(episodes + copies) == {(i, 3000 + i) for i in range(5)}

"""A dataset's own columns, alone and beside a table."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dr_audit import audit
from support import DATA, EPISODES, INFO, edit_json
from support.importing import LENGTHS, attempt_rows, episodes_of, files_of, query, write_csv
from support.synthetic import write_dataset


def append_column(path, name, values):
    pq.write_table(pq.read_table(path).append_column(name, pa.array(values)), path)


@pytest.fixture
def root(tmp_path):
    episodes = episodes_of(LENGTHS)
    for index, (values, length) in enumerate(zip(episodes, LENGTHS, strict=True)):
        constants = {"dr.mass": np.float32([0.1 * (index + 1)]), "dr.seed": np.int64([2**60 + index])}
        values |= {name: np.tile(value, (length, 1)) for name, value in constants.items()}
        moving = np.arange(length)
        values["observation.scene"] = np.column_stack([moving, moving * 0 + index, moving * 0]).astype("f4")
        values["next.success"] = (moving == length - 1)[:, None] & (index != 4)
        values["next.reward"] = np.zeros((length, 1), "f4")
        values["late"] = (moving * (index == 5))[:, None]
    root = tmp_path / "data"
    write_dataset(root, episodes)
    with edit_json(root / INFO) as info:
        info["features"]["observation.scene"]["names"] = ["cube_x", "goal_x", "pad"]
    append_column(root / DATA, "texture", np.repeat(list("aabbcc"), LENGTHS))
    append_column(root / EPISODES, "light", [{"power": 10 * index} for index in range(6)])
    return root


def test_what_is_constant_in_each_episode_is_imported(root):
    (source,) = audit.import_(root, root).sources
    assert source.parameters == ["dr.mass", "observation.scene.goal_x", "texture", "light.power"]
    assert query(root, "SELECT seed, outcome, dr.mass, texture, light.power, tied_by FROM episodes")[3:5] == [
        (2**60 + 3, "success", 0.4, "b", 30, "content"),
        (2**60 + 4, "failure", 0.5, "c", 40, "content"),
    ]
    before = files_of(root)
    assert not audit.import_(root).written
    assert files_of(root) == before


@pytest.mark.parametrize("order", ["columns first", "table first", "together"])
def test_columns_add_to_a_table_and_outlast_its_correction(root, tmp_path, order):
    table = write_csv(tmp_path / "log.csv", attempt_rows()[:-1])
    for sources in {"columns first": [root, table], "table first": [table, root]}.get(order, [[table, root]]):
        report = audit.import_(root, sources)
    assert report.exit_status == 0
    asked = "SELECT seed, friction, texture, outcome FROM episodes WHERE episode_index > 3"
    assert query(root, asked) == [(106, 0.875, "c", "success"), (2**60 + 5, None, "c", "success")]
    assert not audit.import_(root, table).written
    assert not audit.import_(root).written
    audit.import_(root, write_csv(table, [{"episode": e, "friction": e} for e in range(6)]))
    assert query(root, "SELECT count(*), count(texture), max(friction) FROM attempts") == [(6, 6, 5)]
    audit.import_(root)
    assert query(root, asked) == [(2**60 + 4, 4, "c", "failure"), (2**60 + 5, 5, "c", "success")]


def test_seeds_that_single_precision_has_rounded_are_refused(root):
    append_column(root / DATA, "seed", np.repeat(np.float32(2**30 + np.arange(6)), LENGTHS))
    with edit_json(root / INFO) as info:
        info["features"]["seed"] = {"dtype": "float32", "shape": [1]}
    with pytest.raises(audit.AuditError, match=r"episode 0: seed .* has lost digits"):
        audit.import_(root)
    assert audit.import_(root, map={"seed": "dr.seed"}).sources[0].seeds == 6

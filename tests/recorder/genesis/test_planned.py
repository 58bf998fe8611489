"""`record --plan`, with the real LeRobot and a stand-in scene."""

import pytest

from dr_audit import audit
from dr_audit.recorder import Plan
from dr_audit.recorder.genesis.collector import Collection
from dr_audit.recorder.genesis.planned import PlannedCollection
from dr_audit.recorder.genesis.scene import SceneCache
from support import SAMPLES, edit_json, run
from support.audits import alarms
from support.collector import FakeScene, opened_by_lerobot
from support.recording import stored

SETTINGS = {
    "episodes": 6,
    "fps": 2,
    "img_width": 64,
    "img_height": 64,
    "vcodec": "h264",
    "dr_appearance": True,
}
SETTINGS |= {"dr_rebuild_every": 2, "dr_runtime": True, "dr_friction": (0.6, 1.3)}


@pytest.mark.sim
def test_a_top_up_passes_check_and_leaves_the_sides_as_they_were(tmp_path):
    root, path, sides = tmp_path / "fruit", tmp_path / "plan.json", tmp_path / "split.json"
    Collection(root, SETTINGS).run(scenes=SceneCache(FakeScene))
    data = audit.open(root)
    middle = data.sql("SELECT round(median(friction_ratio), 3) FROM episodes")[0][0].as_py()
    before = data.split(sides, hold_out=f"friction_ratio > {middle}")
    data.plan(path, episodes=4, split=sides)
    for folder in (root, root, tmp_path / "apart"):
        PlannedCollection(folder, {}, Plan(path)).run(scenes=SceneCache(FakeScene))
    after = data.split(sides)
    assert (after.train, after.eval) == ([*before.train, 6, 7, 8, 9], before.eval)
    assert alarms(root, depth="quick", split=sides) == []
    assert data.sql("SELECT DISTINCT appearance FROM episodes").num_rows == 5
    assert opened_by_lerobot(root).num_episodes == 10
    assert [a.fingerprint for a in stored(tmp_path / "apart").attempts] == [
        a.fingerprint for a in stored(root).attempts
    ]
    # The schedule goes on after the plan's attempts.
    Collection(root, {"episodes": 11}, resume=True).run(scenes=SceneCache(FakeScene))
    assert alarms(root, depth="quick") == [] and opened_by_lerobot(root).num_episodes == 11


def test_what_cannot_be_recorded_is_refused_before_anything_is_built(tmp_path):
    audit.open(SAMPLES / "demo").plan(path := tmp_path / "plan.json", episodes=4)

    def refusal(*arguments):
        result = run("record", "--output-dir", tmp_path / "new", "--plan", path, *arguments)
        assert result.exit_code == 2 and not (tmp_path / "new").exists()
        return result.stderr

    assert "the plan decides --episodes, --seed" in refusal("--episodes", 3, "--seed", 1)
    assert "exclude each other" in refusal("--overwrite")
    with edit_json(path) as plan:
        plan["regions"][0]["distributions"]["friction_ratio"]["high"] = 50
    assert "cannot draw friction_ratio" in refusal()
    path.write_text("{")
    assert "cannot read the plan" in refusal()

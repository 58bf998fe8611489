"""The collector's schedule and its recovery, with the real LeRobot and a stand-in scene."""

import shutil
import signal

import pytest

from dr_audit.recorder.genesis import collector
from dr_audit.recorder.genesis.collector import Collection
from dr_audit.recorder.genesis.scene import SceneCache
from dr_audit.recorder.genesis.settings import CollectorError
from dr_audit.schemas.changes import Change
from support import INFO, copy_dataset, edit_json, run
from support.audits import alarms
from support.collector import FakeScene, assert_same_episodes, opened_by_lerobot
from support.recording import stored, stored_runs

pytestmark = pytest.mark.sim

SETTINGS = {
    "episodes": 3,
    "seed": 600,
    "pick": ("011_banana", "018_plum"),
    "fps": 2,
    "img_width": 64,
    "img_height": 64,
    "vcodec": "h264",
    "dr_appearance": True,
    "dr_rebuild_every": 2,
    "dr_runtime": True,
    "dr_friction": (0.3, 1.3),
}
OUTCOMES = ["success", "failure", "success", "success"]


def record(root, scene=FakeScene, overwrite=False, **changes):
    Collection(root, SETTINGS | changes, overwrite=overwrite).run(scenes=SceneCache(scene))
    return root


def resume(root, **given):
    Collection(root, given, resume=True).run(scenes=SceneCache(FakeScene))


def folders_with_files(root):
    return {path.relative_to(root).parts[0] for path in root.rglob("*") if path.is_file()}


def settled_attempts(root):
    """Each attempt that counts, once: not a crash, nor one whose episode was lost."""
    attempts = (attempt for run in stored_runs(root) for attempt in run.attempts)
    return sorted(
        (a.attempt_index, a.seed, a.outcome, a.groups, a.episode_index, a.fingerprint)
        for a in attempts
        if a.outcome != "crashed" and a.episode_status != "lost"
    )


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    return record(tmp_path_factory.mktemp("uninterrupted"))


def test_the_schedule_is_followed_and_recorded(uninterrupted):
    records = stored(uninterrupted)
    assert [a.outcome for a in records.attempts] == OUTCOMES
    assert [a.seed for a in records.attempts] == [600, 601, 602, 603]
    assert [(g.index, g.seed) for a in records.attempts for g in a.groups] == [(0, 600)] * 3 + [(1, 601)]
    assert [a.episode_index for a in records.attempts] == [0, None, 1, 2]
    assert (records.run.status, records.run.target_episodes, records.run.max_attempts) == ("complete", 3, 15)
    assert folders_with_files(uninterrupted) == {"attempts", "data", "meta", "videos"}


def test_resuming_after_a_kill_gives_the_uninterrupted_episodes(uninterrupted, tmp_path, monkeypatch):
    """A copy of the folder, taken while the collector stands still, is what kill -9 would leave."""
    from lerobot.datasets.dataset_writer import DatasetWriter

    live, kills = tmp_path / "live", []

    def kill_after(patch, owner, name):
        original = getattr(owner, name)

        def wrapped(*args, **kwargs):
            result = original(*args, **kwargs)
            kills.append(shutil.copytree(live, tmp_path / f"{len(kills)}-{name}") / "out")
            return result

        patch.setattr(owner, name, wrapped)

    with monkeypatch.context() as patch:
        kill_after(patch, FakeScene, "read_back")
        kill_after(patch, DatasetWriter, "_save_episode_data")
        kill_after(patch, Change, "apply")
        kill_after(patch, DatasetWriter, "finalize")
        record(live / "out")

    assert_same_episodes(live / "out", uninterrupted)
    assert len(kills) >= 7
    for root in kills:
        resume(root, **SETTINGS)
        assert_same_episodes(root, uninterrupted)
        assert settled_attempts(root) == settled_attempts(uninterrupted), root
        assert list(root.parent.iterdir()) == [root]
        assert folders_with_files(root) == {"attempts", "data", "meta", "videos"}


def test_a_kill_costs_no_saved_episode(tmp_path):
    def report(line):
        if line.startswith("[2/3]"):
            shutil.copytree(tmp_path / "live", tmp_path / "killed")

    Collection(tmp_path / "live", SETTINGS).run(report, SceneCache(FakeScene))
    resume(tmp_path / "killed")
    crashed, resumed = stored_runs(tmp_path / "killed")
    assert [a.episode_status for a in crashed.attempts] == ["saved", "never_saved", "saved"]
    assert [a.attempt_index for a in resumed.attempts] == [3]
    assert resumed.run.resumes == crashed.run.run_id


@pytest.mark.parametrize(("during", "kept"), [("frame", 0), ("save", 1)])
def test_ctrl_c_leaves_a_dataset_that_resumes(during, kept, uninterrupted, tmp_path, monkeypatch):
    from lerobot.datasets.dataset_writer import DatasetWriter

    owner, name = {"frame": (FakeScene, "images"), "save": (DatasetWriter, "_save_episode_video")}[during]
    original = getattr(owner, name)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, name, lambda *args: signal.raise_signal(signal.SIGINT) or original(*args))
        record(tmp_path)
    assert stored(tmp_path).run.status == "incomplete"
    assert [a.outcome for a in stored(tmp_path).attempts] == ["success" if kept else "crashed"]
    if kept:
        assert opened_by_lerobot(tmp_path).num_episodes == kept
    resume(tmp_path)
    assert_same_episodes(tmp_path, uninterrupted)


def test_an_error_in_a_save_keeps_the_earlier_episodes(uninterrupted, tmp_path, monkeypatch):
    from lerobot.datasets.dataset_writer import DatasetWriter

    original = DatasetWriter._save_episode_video

    def failing(writer, key, episode, **options):
        if episode == 1 and key.endswith("wrist"):
            raise OSError("the encoder failed")
        return original(writer, key, episode, **options)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="the encoder failed"):
        patch.setattr(DatasetWriter, "_save_episode_video", failing)
        record(tmp_path)
    resume(tmp_path)
    assert [a.attempt_index for a in stored(tmp_path).attempts] == [2, 3]
    assert opened_by_lerobot(tmp_path)[12]["episode_index"] == 1
    assert [len(opened_by_lerobot(root).hf_dataset) for root in (tmp_path, uninterrupted)] == [36, 36]


def test_too_few_successes_is_exit_1_and_can_be_continued(uninterrupted, tmp_path, monkeypatch):
    monkeypatch.setattr(collector, "SceneCache", lambda: SceneCache(FakeScene))
    record(tmp_path, episodes=1)
    result = run("record", "--output-dir", tmp_path, "--resume", "--episodes", 3, "--max-attempts", 3)
    assert (result.exit_code, result.stdout.split(".")[0]) == (1, "2 successes in 3 attempts")
    assert stored(tmp_path).run.status == "incomplete"
    for _ in range(2):
        assert run(*result.stderr.split("To go on: dr-audit ")[1].split()).exit_code == 0
    assert len(stored_runs(tmp_path)) == 3
    assert_same_episodes(tmp_path, uninterrupted)
    assert alarms(tmp_path, depth="quick") == []


def test_kept_failures_take_an_episode_but_no_quota(tmp_path):
    dataset = opened_by_lerobot(record(tmp_path, keep_failures=True))
    assert [episode["tasks"][0].startswith("FAILED: pick up") for episode in dataset.meta.episodes] == [
        outcome == "failure" for outcome in OUTCOMES
    ]
    assert [(a.outcome, a.episode_index) for a in stored(tmp_path).attempts] == list(
        zip(OUTCOMES, range(4), strict=True)
    )


def test_overwrite_deletes_only_once_a_scene_is_built(uninterrupted, tmp_path):
    def broken(settings, domain):
        raise RuntimeError("no EGL device")

    root = copy_dataset(uninterrupted, tmp_path / "out")
    with pytest.raises(CollectorError, match="no EGL device"):
        record(root, broken, overwrite=True)
    with pytest.raises(CollectorError, match="--vcodec vp3"):
        record(root, overwrite=True, vcodec="vp3")
    assert_same_episodes(root, uninterrupted)
    record(root, overwrite=True, episodes=1)
    assert (len(stored_runs(root)), opened_by_lerobot(root).num_episodes) == (1, 1)


def test_episodes_without_provenance_are_not_resumed(uninterrupted, tmp_path):
    root = copy_dataset(uninterrupted, tmp_path / "out")
    with edit_json(root / INFO) as info:
        info["total_episodes"] = 4
    with pytest.raises(CollectorError, match="3 of 4 episodes"):
        resume(root, episodes=5)

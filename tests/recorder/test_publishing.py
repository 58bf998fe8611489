import json
import shutil

import numpy as np
import pytest

from dr_audit.audit.catalog import open_catalog
from dr_audit.recorder import AlreadyRecordingError, Param, RecordedDataset, Recorder
from dr_audit.recorder.publishing import push_to_hub, stage_upload
from dr_audit.schemas.store import WORK_DIR, DamagedFileError, run_folders
from support import SAMPLES, copy_dataset, run
from support.docs import examples
from support.draws import drawn, write_draws
from support.hub import mock_hub
from support.recording import CAMERA, as_json, grey, new_lerobot_dataset, stored

RECORDS = ["attempts.parquet", "draws.parquet", "parameters.parquet", "run.parquet"]
# What kills, labelling and an earlier release's relink leave.
LEFT_OVER = [
    "meta/provenance/.lock",
    "meta/provenance/.replaced/0a0a/old/run.parquet",
    "meta/provenance/.relink-draft/old/run.parquet",
    "meta/provenance/.20260101-000000-abcdef/run.parquet",
    "meta/labels/.lock",
    "meta/.info.json.0a0a0a0a.tmp",
    "attempts/old/0/top.mp4",
    "attempts/old/0/.top.mp4.0a0a0a0a.tmp",
    f"{WORK_DIR}/replaced/0a0a/old/run.parquet",
]


def files(root):
    return sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())


def touch(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("x")


def fail_once(recorder):
    attempt = recorder.attempt(7, {"friction": 0.5}, task="lift")
    recorder.add_frame({"observation.state": np.zeros(2, np.float32), CAMERA: grey(9)})
    attempt.fail("dropped")


def new_recorder(root):
    return Recorder(root, [Param("friction", "physics")])


@pytest.mark.parametrize("videos", [True, False])
def test_only_records_labels_and_the_owners_files_are_published(tmp_path, videos):
    with new_recorder(root := tmp_path / "set") as recorder:
        fail_once(recorder)
    open_catalog(root).labels.set([0], "label", "slipped")
    touch(root, own := ["README.md", ".gitattributes", "attempts/notes.txt", "meta/provenance/set-aside"])
    name = recorder.run.run_id
    expected = [*own, "meta/labels/labels.parquet", f"attempts/{name}/0/trace.parquet"]
    expected += [f"meta/provenance/{name}/{record}" for record in RECORDS]
    expected += [f"attempts/{name}/0/{CAMERA}.mp4"] * videos
    touch(root, LEFT_OVER)
    before = files(root)
    stage_upload(root, up := tmp_path / "up", videos=videos)
    assert files(up) == sorted(expected)
    assert as_json(stored(up)) == as_json(stored(root))
    assert open_catalog(up).labels.of(0) == ("slipped", None)
    assert files(root) == before


@pytest.mark.parametrize(
    ("killed", "status", "last"), [(0, "incomplete", "running"), (1, "crashed", "crashed")]
)
def test_a_run_that_is_only_in_journals_is_published_whole(tmp_path, killed, status, last):
    with new_recorder(root := tmp_path / "set") as recorder:
        fail_once(recorder)
        recorder.attempt(8, {"friction": 0.75})
        source = shutil.copytree(root, tmp_path / "killed") if killed else root
        stage_upload(source, up := tmp_path / "up", videos=True)
        recorder.current.succeed()
    published = stored(up)
    assert files(run_folders(up)[0]) == RECORDS
    assert (published.run.status, [a.outcome for a in published.attempts]) == (status, ["failure", last])
    assert [draw.value for draw in published.draws] == [0.5, 0.75]
    assert run("show", up).exit_code == 0
    assert stored(root).run.status == "complete"


def test_what_a_killed_relink_committed_is_published_in_its_place(tmp_path):
    for name, seed in {"set": 1, "new": 2}.items():
        with Recorder(tmp_path / name) as recorder:
            recorder.attempt(seed).succeed()
    (old,), (new,) = run_folders(tmp_path / "set"), run_folders(tmp_path / "new")
    shutil.copytree(new, old.parent / ".relinked" / old.name)
    stage_upload(tmp_path / "set", up := tmp_path / "up", videos=True)
    assert [path.name for path in (up / "meta/provenance").iterdir()] == [old.name]
    assert stored(up).attempts[0].seed == 2


def test_credentials_that_an_earlier_release_stored_stay_behind(tmp_path):
    details = {"command": ["collect.py", "--wandb-key", "abc"], "settings": {"accessToken": "abc", "fps": 30}}
    reasons = ["HTTPError: https://example.org/a?token=abc", None]
    write_draws(root := tmp_path / "set", {"mass": drawn([1.0, 1.1])}, run=details, failure_reason=reasons)
    stage_upload(root, up := tmp_path / "up", videos=True)
    assert json.dumps(as_json(stored(up))) == json.dumps(as_json(stored(root))).replace("abc", "<hidden>")


def test_a_damaged_run_stops_the_upload_by_name(tmp_path):
    Recorder(root := tmp_path / "set").close()
    touch(run_folders(root)[0], ["draws.parquet"])
    with pytest.raises(DamagedFileError, match=r"(?s)Nothing was uploaded.*draws.parquet"):
        stage_upload(root, tmp_path / "up", videos=True)


def test_clearing_the_cache_lets_no_second_recorder_in(tmp_path):
    with Recorder(tmp_path):
        shutil.rmtree(tmp_path / ".cache")
        with pytest.raises(AlreadyRecordingError):
            Recorder(tmp_path)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The folder that receives uploads."""
    import huggingface_hub

    with mock_hub(tmp_path / "hub") as endpoint:

        def stay_on_loopback(request):
            assert str(request.url).startswith(endpoint)

        monkeypatch.setenv("HF_TOKEN", "for-the-mock")
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", endpoint)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", endpoint)
        # Before version 2, this asks the real Hub whatever the endpoint.
        monkeypatch.setattr(huggingface_hub.RepoCard, "validate", lambda *_, **__: None)
        monkeypatch.setitem(huggingface_hub.get_session().event_hooks, "request", [stay_on_loopback])
        yield tmp_path / "hub"


def record_dataset(root):
    recorder = RecordedDataset(new_lerobot_dataset(root), [Param("friction", "physics")])
    fail_once(recorder)
    recorder.clear_episode_buffer()
    save_episode(recorder, 8)
    return recorder


def save_episode(recorder, seed):
    recorder.attempt(seed, {"friction": 0.75}, task="lift")
    for level in (seed, 60, 110):
        recorder.add_frame({"observation.state": np.full(2, level, np.float32), CAMERA: grey(level)})
    recorder.save_episode()


@pytest.mark.sim
@pytest.mark.parametrize("videos", [True, False])
def test_lerobot_uploads_what_is_published(tmp_path, hub, videos):
    (recorder := record_dataset(root := tmp_path / "set")).finalize()
    expected = [name for name in files(root) if videos or not name.endswith(".mp4")]
    touch(root, LEFT_OVER)
    push_to_hub(recorder.dataset, None, ["sim"], "mit", True, videos)
    assert files(hub) == sorted([*expected, "README.md"])
    assert sum(name.endswith(".mp4") for name in files(hub)) == 2 * videos
    assert "license: mit" in (hub / "README.md").read_text()
    assert as_json(stored(hub)) == as_json(stored(root))
    assert recorder.dataset.root == root


@pytest.mark.sim
def test_an_open_run_goes_up_with_its_episodes_saved(tmp_path, hub):
    with record_dataset(tmp_path / "set") as recorder:
        recorder.push_to_hub(allow_patterns=["meta/", "data/"])
    assert {name.split("/")[0] for name in files(hub)} == {"README.md", "data", "meta"}
    assert files(run_folders(hub)[0]) == RECORDS
    assert [attempt.episode_status for attempt in stored(hub).attempts] == ["never_saved", "saved"]


@pytest.mark.sim
def test_an_upload_after_the_close_leaves_no_episode_twice(tmp_path, hub):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    with record_dataset(root := tmp_path / "set") as recorder:
        save_episode(recorder, 9)
        recorder.push_to_hub()
        while_open = files(hub)
    touch(hub, own := ["data/notes.txt", "other/data/chunk-000/file-007.parquet"])
    recorder.push_to_hub()
    assert set(while_open) - set(files(hub))
    assert files(tagged := hub.with_name("tagged")) == sorted([*files(root), *own, "README.md"])
    assert len(LeRobotDataset("local/test", root=tagged, video_backend="pyav").hf_dataset) == 6


@pytest.mark.sim
def test_files_that_were_not_downloaded_stay_on_the_hub(tmp_path, hub):
    (recorder := record_dataset(root := tmp_path / "set")).finalize()
    recorder.push_to_hub()
    whole = files(hub)
    for folder in ("data", "videos"):
        shutil.rmtree(root / folder)
    recorder.push_to_hub()
    assert files(hub) == whole


@pytest.mark.sim
def test_lerobot_alone_uploads_no_lock_and_no_replaced_run(tmp_path, hub):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    record_dataset(root := tmp_path / "set").finalize()
    expected = files(root)
    touch(root, [f"{WORK_DIR}/recorder.lock", f"{WORK_DIR}/replaced/0a0a/old/run.parquet"])
    LeRobotDataset("local/test", root=root, video_backend="pyav").push_to_hub()
    assert files(hub) == sorted([*expected, "README.md"])
    assert not [name for name in files(hub) if "/." in name or name.endswith((".journal", ".lock"))]


@pytest.mark.sim
def test_the_documented_upload(tmp_path, hub, monkeypatch):
    root = copy_dataset(SAMPLES / "l11_banana_dr", tmp_path / "datasets/l11_banana_dr")
    monkeypatch.chdir(tmp_path)
    exec(examples("test_the_documented_upload")[0], {})
    assert as_json(stored(hub)) == as_json(stored(root))

import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.rules import Audit
from dr_audit.audit.rules.verdict import CancelledError, check
from dr_audit.audit.sources.dataset import open_dataset
from dr_audit.audit.sources.dataset.storage import open_storage
from dr_audit.audit.sources.frames import FrameSource, episode_footage
from dr_audit.audit.sources.scan import plan, scan_dataset
from dr_audit.audit.sources.scan.meter import measured_thumbnails
from dr_audit.audit.sources.scan.results import ScanTask, Stretch, sample_frames
from dr_audit.audit.sources.scan.running import scan_file
from dr_audit.schemas.fingerprint import frame_signature, signature_frames
from support import FIXTURES, WRIST, video

L11, RAMP = FIXTURES / "l11_banana_dr", FIXTURES / "depth_ramp"


def scan(root, deep=False, progress=lambda *_: None):
    return scan_dataset(open_dataset(root), deep=deep, progress=progress, signs=True)


def test_a_task_and_its_result_survive_pickling():
    camera = open_dataset(L11).cameras[1]
    task = ScanTask(open_storage(L11), video(WRIST), camera, 5, False, (Stretch(1, 33, 6.6, 13.2),))
    here, there = scan_file(task), pickle.loads(pickle.dumps(scan_file(pickle.loads(pickle.dumps(task)))))
    assert here.codec == "h264" and here.stretches[1].timing.frames == 33
    assert repr(here) == repr(there)
    assert len(pickle.dumps(here)) < 10_000


@pytest.mark.parametrize("root", [L11, RAMP])
def test_both_depths_see_the_frames_that_the_viewer_shows(root):
    dataset, sampled, deep = open_dataset(root), scan(root), scan(root, deep=True)
    length = dataset.episodes[2].length
    with FrameSource(dataset) as source:
        for key in (camera.key for camera in dataset.cameras if not camera.is_depth):
            few, every = sampled.cameras[key][2], deep.cameras[key][2]
            assert set(sample_frames(length)) <= set(few.decoded) < set(every.decoded) == set(range(length))
            shown = [
                source.picture(episode_footage(dataset, 2), key, at).rgb for at in signature_frames(length)
            ]
            assert few.signature == every.signature == frame_signature(shown)
            assert (few.thumbnails == every.thumbnails).all()
            again = (source.decode(episode_footage(dataset, 2), key, at) for at in sample_frames(length))
            assert (measured_thumbnails(again) == few.thumbnails).all()


def test_one_file_is_shared_among_the_cores_with_the_same_result(monkeypatch):
    run_locally, counts = plan.run_locally, []
    monkeypatch.setattr(
        plan, "run_locally", lambda tasks, report: counts.append(len(tasks)) or run_locally(tasks, report)
    )
    cut_up = scan(L11)
    monkeypatch.setattr(plan, "_TASKS_PER_CORE", 1e-6)
    whole = scan(L11)
    assert counts == [8, 2]
    assert repr(cut_up) == repr(whole)


def test_progress_reaches_its_total_on_the_calling_thread():
    calls = []
    with ThreadPoolExecutor(1, thread_name_prefix="interface") as pool:
        pool.submit(
            scan, RAMP, True, lambda *call: calls.append((threading.current_thread().name, *call))
        ).result()
    assert calls[-1] == ("interface_0", "Decoding every frame", 12, 12)
    assert {call[0] for call in calls} == {"interface_0"}


def test_cancelling_stops_tasks_that_are_under_way(monkeypatch):
    started = threading.Event()

    def endless(task, checkpoint):
        started.set()
        while True:
            checkpoint()
            time.sleep(0.001)

    def cancel(what, done, total):
        if started.is_set():
            raise CancelledError

    monkeypatch.setattr("dr_audit.audit.sources.scan.running.scan_video", endless)
    with pytest.raises(CancelledError):
        check(Audit(open_catalog(L11), None, "deep", cancel))
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("decode")]


def test_a_real_scan_passes_a_checkpoint_at_every_frame():
    calls = []
    for camera in open_dataset(RAMP).cameras[::2]:
        path = video(camera.key) if camera.is_video else "data/chunk-000/file-000.parquet"
        calls.clear()
        scan_file(
            ScanTask(open_storage(RAMP), path, camera, 10, True, (Stretch(0, 10, 0, 1),)),
            lambda: calls.append(1),
        )
        assert len(calls) >= 10

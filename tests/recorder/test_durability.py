import os
import resource
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dr_audit.recorder import AlreadyRecordingError, Param, Recorder, journal, settle_runs
from dr_audit.schemas import Attempt
from dr_audit.schemas.store import journal_path, read_journal, run_folders
from support.recording import decoded, stored, stored_runs

X = [Param("x", "task")]


def readable_episodes(root):
    """By index, the seed that each episode's actions were made from."""
    found = {}
    for path in root.glob("data/*/*.parquet"):
        with suppress(pa.ArrowInvalid):
            found |= {row["episode_index"]: row["action"][0] for row in pq.read_table(path).to_pylist()}
    return found


@pytest.mark.parametrize("kind", ["plain", pytest.param("lerobot", marks=pytest.mark.sim)])
def test_a_kill_at_50_seeded_points_loses_no_attempt(tmp_path, kind):
    subprocess.run(
        [sys.executable, Path(__file__).with_name("killed_runs.py"), tmp_path, "50", kind], check=True
    )
    seen = Counter()
    for number in range(50):
        root, log = tmp_path / str(number), (tmp_path / f"{number}.log").read_text().splitlines()
        if not run_folders(root):
            assert log == []
            continue
        run = stored(root)
        assert len(run.attempts) >= sum(line.startswith("started") for line in log)
        drawn = {draw.attempt_index: draw.value for draw in run.draws}
        for seed, attempt in enumerate(run.attempts):
            assert attempt.seed == drawn[seed] == seed
            outcome = "failure" if seed % 3 == 1 else "success"
            assert attempt.outcome in ([outcome] if f"ended {seed}" in log else [outcome, "crashed"])
            assert all(len(decoded(root / clip)) == 2 for clip in attempt.clips.values())

        with Recorder(root) as resumed:
            assert resumed.next_attempt_index == len(run.attempts)
        settled = stored_runs(root)[0]
        assert [a.outcome for a in settled.attempts] == [a.outcome for a in run.attempts]
        saved = {a.episode_index: a.seed for a in settled.attempts if a.episode_status == "saved"}
        assert saved == readable_episodes(root)
        assert {path.suffix for path in root.glob("meta/provenance/*/*")} == {".parquet"}
        seen.update(word for a in settled.attempts for word in (a.outcome, a.episode_status))
    episodes = {"saved", "lost"} if kind == "lerobot" else set()
    assert seen.keys() == {"success", "failure", "crashed", "never_saved"} | episodes


def test_a_journal_cut_anywhere_keeps_what_came_before(tmp_path):
    with Recorder(tmp_path) as recorder:
        path = journal_path(run_folders(tmp_path)[0], Attempt)
        sizes = []
        for seed in range(3):
            recorder.batch.start([seed], seed=[seed])
            sizes.append(path.stat().st_size)
        content = path.read_bytes()
    for length in [*range(0, len(content), 97), *sizes]:
        (cut := tmp_path / "cut").write_bytes(content[:length])
        assert len(read_journal(cut, Attempt)) == sum(size <= length for size in sizes)


def test_merging_keeps_a_long_journal_small_and_live(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "MERGE_AFTER_WRITES", 10)
    with Recorder(tmp_path, X) as recorder:
        for seed in range(100):
            recorder.attempt(seed, {"x": seed}).succeed()
        live = stored(tmp_path)
        assert journal_path(run_folders(tmp_path)[0], Attempt).stat().st_size < 80_000
    assert live.run.status == "recording"
    assert [a.seed for a in live.attempts] == [d.value for d in live.draws] == list(range(100))


def test_journals_take_under_a_kilobyte_an_attempt(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "MERGE_AFTER_WRITES", 8)
    with Recorder(tmp_path, X) as recorder:
        for seed in range(64):
            recorder.attempt(seed, {"x": seed}).succeed()
        assert sum(path.stat().st_size for path in tmp_path.rglob("*.journal")) < 64 * 1000


@contextmanager
def files_limited_to(size):
    """The kernel cuts a write short and then refuses more, as on a full disk."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_full_disk_stops_the_next_attempt_and_loses_nothing(tmp_path):
    with Recorder(tmp_path, X) as recorder:
        attempt = recorder.attempt(0, {"x": 0})
        recorder.add_frame({"action": 1})
        with files_limited_to(journal_path(run_folders(tmp_path)[0], Attempt).stat().st_size + 100):
            attempt.succeed()
            with pytest.raises(OSError):
                recorder.attempt(1, {"x": 1})
            assert [a.outcome for a in stored(tmp_path).attempts] == ["running"]
        recorder.attempt(1, {"x": 1}).fail()
    assert [a.outcome for a in stored(tmp_path).attempts] == ["success", "failure"]


def test_a_full_disk_at_close_leaves_the_journals(tmp_path):
    recorder = Recorder(tmp_path, X)
    with recorder.attempt(0, {"x": 5}) as attempt:
        attempt.succeed()
    with files_limited_to(3000), pytest.raises(OSError):
        recorder.close()
    (records,) = settle_runs(tmp_path)
    assert (records.run.status, records.attempts["outcome"].to_pylist()) == ("crashed", ["success"])
    assert stored(tmp_path).draws[0].value == 5


def test_a_full_disk_at_the_start_leaves_no_run(tmp_path):
    with files_limited_to(100), pytest.raises(OSError):
        Recorder(tmp_path)
    assert list(tmp_path.glob("meta/provenance/*")) == []


def test_a_second_recorder_is_refused_but_not_on_another_dataset(tmp_path):
    with Recorder(tmp_path / "a"), Recorder(tmp_path / "b"):
        with pytest.raises(AlreadyRecordingError, match="another recorder"):
            Recorder(tmp_path / "a")
        assert stored(tmp_path / "a").run.status == "recording"
    assert len(run_folders(tmp_path / "a")) == 1


def test_a_forked_worker_neither_keeps_nor_frees_the_locks(tmp_path):
    program = """
import os, sys
from dr_audit.recorder import AlreadyRecordingError, Recorder
recorder = Recorder(sys.argv[1])
recorder.attempt(0)
if not os.fork():
    sys.exit()
os.wait()
try:
    Recorder(sys.argv[1])
except AlreadyRecordingError:
    if os.fork():
        os.kill(os.getpid(), 9)
    print("worker", flush=True)
    sys.stdin.read()
"""
    command = [sys.executable, "-c", program, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"worker\n"
        assert process.wait() == -signal.SIGKILL
        assert stored(tmp_path).attempts[0].outcome == "crashed"
        Recorder(tmp_path).close()


def test_a_damaged_earlier_run_is_left_alone(tmp_path, caplog):
    Recorder(tmp_path).close()
    (damaged,) = run_folders(tmp_path)
    os.truncate(damaged / "attempts.parquet", 10)
    with Recorder(tmp_path) as recorder:
        recorder.attempt().succeed()
    assert f"{damaged.name} is damaged" in caplog.text
    assert (damaged / "attempts.parquet").stat().st_size == 10
    shutil.rmtree(damaged)
    assert len(stored(tmp_path).attempts) == 1

"""Run as a program: record in forked children, each killed at a seeded point.

Arguments: a folder, how many kills, and `plain` or `lerobot`. Child `n` records into `n/`, and notes in
`n.log` each call that has returned.
"""

import os
import random
import signal
import sys
from pathlib import Path

import numpy as np

from dr_audit.recorder import Param, RecordedDataset, Recorder, Uniform, journal

ATTEMPTS = 6
WATCHED = {
    f"dr_audit.{name}" for name in ("recorder.journal", "recorder.core", "schemas.store", "schemas.files")
}
PARAMETERS = [Param("friction", "physics", Uniform(low=0, high=ATTEMPTS))]


def record(root, log, lerobot):
    if lerobot:
        features = {"action": {"dtype": "float32", "shape": (2,), "names": None}}
        # So small that episodes are packed on the way.
        dataset = lerobot.create("local/killed", 10, features, root=root, data_files_size_in_mb=0.05)
        recorder = RecordedDataset(dataset, PARAMETERS, git_commit=None)
    else:
        recorder = Recorder(root, PARAMETERS, git_commit=None)
    for seed in range(ATTEMPTS):
        attempt = recorder.attempt(seed, {"friction": seed}, task="push")
        log(f"started {seed}")
        for step in range(2):
            picture = {} if lerobot else {"top": np.zeros((16, 16, 3), np.uint8)}
            recorder.add_frame({"action": np.array([seed, step], np.float32)} | picture)
        if seed % 3 == 1:
            attempt.fail("dropped")
        else:
            recorder.save_episode() if lerobot else attempt.succeed()
        log(f"ended {seed}")
    recorder.close()


def run_child(root, kill_at, lerobot):
    """Counts the calls and returns in our own code, and dies at one of them. Returns the wait status."""
    if child := os.fork():
        return os.waitpid(child, 0)[1]
    events = 0

    def count(frame, event, argument):
        nonlocal events
        if frame.f_globals.get("__name__") in WATCHED:
            events += 1
            if events == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)

    with root.with_suffix(".log").open("w", buffering=1) as log:
        sys.setprofile(count)
        record(root, lambda line: print(line, file=log), lerobot)
        sys.setprofile(None)
    root.with_suffix(".events").write_text(str(events))
    os._exit(0)


def main(folder, kills, kind):
    lerobot = None
    if kind == "lerobot":
        from lerobot.datasets.lerobot_dataset import LeRobotDataset as lerobot
    journal.MERGE_AFTER_WRITES = 5
    # What every child would load on first use.
    import pyarrow.acero  # noqa: F401

    assert run_child(folder / "whole", None, lerobot) == 0
    events = int((folder / "whole.events").read_text())
    for number, point in enumerate(random.Random(0).sample(range(1, events), kills)):
        assert run_child(folder / str(number), point, lerobot) == signal.SIGKILL


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])

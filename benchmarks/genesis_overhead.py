"""What provenance adds to a Genesis run. It needs the sim extra. Run: python benchmarks/genesis_overhead.py

Two runs differ by more than the target, so this times one run from inside: the recorder's calls, its durable
saves and the read-backs, less LeRobot's own work within them. Imports and the first build are left out of the
total. Time on the clock includes waiting for the disk. The recorder works only in the loop's thread, so the
processor time of other threads, such as LeRobot's image writers, goes to "other threads".
Target: under 1%.
"""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from lerobot.datasets.dataset_writer import DatasetWriter
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from numpy.typing import NDArray

from dr_audit.recorder import LiveAttempt, RecordedDataset, run
from dr_audit.recorder.footage import Footage
from dr_audit.recorder.genesis.collector import Collection
from dr_audit.recorder.genesis.libraries import silenced
from dr_audit.recorder.genesis.scene import Scene
from dr_audit.recorder.saving import DurableWriter

# The course lab's pictures and knobs, with friction low enough that some attempts fail and get clips.
SETTINGS = {
    "seed": 600,
    "fps": 5,
    "vcodec": "h264",
    "dr_appearance": True,
    "dr_object_color": True,
    "dr_fov_jitter": 2.0,
    "dr_rebuild_every": 2,
    "dr_runtime": True,
    "dr_friction": (0.2, 1.2),
    "dr_cam_pos": 0.01,
    "dr_cam_lookat": 0.02,
}
CHARGES = [
    ("starting the run", RecordedDataset, ["__init__"]),
    ("hashing assets", Scene, ["assets"]),
    ("hashing assets", run, ["_sha256"]),
    ("reading values back", Scene, ["read_back"]),
    ("journals", RecordedDataset, ["attempt", "save_episode", "clear_episode_buffer"]),
    ("journals", LiveAttempt, ["read_back", "phase", "succeed", "fail"]),
    ("frames", RecordedDataset, ["add_frame"]),
    ("a failure's clips", Footage, ["keep"]),
    ("durable saves", DurableWriter, ["_save_episode"]),
    ("packing", DurableWriter, ["_finalize"]),
    ("closing the run", RecordedDataset, ["__exit__"]),
    ("LeRobot", LeRobotDataset, ["add_frame"]),
    ("LeRobot", DatasetWriter, ["save_episode", "clear_episode_buffer", "finalize"]),
    ("LeRobot", DatasetWriter, ["cleanup_interrupted_episode"]),
    ("rendering", Scene, ["images"]),
]
REST = "physics and the rest"
THREADS = "other threads"
NOT_OURS = ("rendering", "LeRobot", REST, THREADS)


class Accounts:
    """Charges time to the innermost timed call: on the clock, and of the processor."""

    def __init__(self) -> None:
        self.seconds: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(2))
        self._open, self._since = [REST], None

    def charge(self, account: str, owner: object, name: str) -> None:
        method = getattr(owner, name)

        def timed(*args: Any, **kwargs: Any) -> Any:
            self._settle()
            self._open.append(account)
            try:
                return method(*args, **kwargs)
            finally:
                self._settle()
                self._open.pop()

        setattr(owner, name, timed)

    def _settle(self) -> None:
        now = np.array([time.perf_counter(), time.thread_time(), time.process_time()])
        if self._since is not None:
            clock, thread, process = now - self._since
            self.seconds[self._open[-1]] += clock, thread
            self.seconds[THREADS] += 0, process - thread
        self._since = now


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=4)
    options, accounts = parser.parse_args(), Accounts()
    for account, owner, names in CHARGES:
        for name in names:
            accounts.charge(account, owner, name)
    with tempfile.TemporaryDirectory() as folder, silenced():
        collection = Collection(Path(folder), SETTINGS | {"episodes": options.episodes})
        collection.run()

    print(f"{collection.attempts} attempts, {collection.successes} kept; seconds of clock and processor")
    for account, seconds in sorted(accounts.seconds.items(), key=lambda pair: -pair[1][0]):
        print(f"  {account:22}{seconds[0]:8.3f}{seconds[1]:8.3f}")
    others = sum(accounts.seconds[account] for account in NOT_OURS)
    ours = sum(accounts.seconds.values()) - others
    for kind, added, base in zip(("on the clock", "of processor time"), ours, others, strict=True):
        print(f"provenance adds {added / base:.2%} {kind}: {added:.2f} s to {base:.1f} s")
    sys.exit(bool(max(ours / others) >= 0.01))


if __name__ == "__main__":
    main()

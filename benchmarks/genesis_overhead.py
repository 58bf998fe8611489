"""What provenance adds to a Genesis run. It needs the sim extra. Run: python benchmarks/genesis_overhead.py

Two runs differ by more than the target, so this times one run from inside: the recorder's calls and the
read-backs, less the LeRobot calls within them. Start-up and the first build are left out of the total.
Target: under 2%.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lerobot.datasets.lerobot_dataset import LeRobotDataset

from dr_audit.recorder import LiveAttempt, RecordedDataset
from dr_audit.recorder.genesis.collector import Collection
from dr_audit.recorder.genesis.libraries import silenced
from dr_audit.recorder.genesis.scene import Scene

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
WRITING = ["add_frame", "save_episode", "clear_episode_buffer"]
CHARGES = [
    ("provenance", RecordedDataset, ["__init__", "attempt", "__exit__", *WRITING]),
    ("provenance", LiveAttempt, ["read_back", "phase", "succeed", "fail"]),
    ("provenance", Scene, ["read_back", "assets"]),
    ("LeRobot", LeRobotDataset, [*WRITING, "finalize"]),
    ("rendering", Scene, ["images"]),
]


class Accounts:
    """Charges time to the innermost timed call."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.seconds: Counter[str] = Counter()
        self._clock, self._open, self._since = clock, ["physics and the rest"], 0.0

    def charge(self, account: str, owner: type, name: str) -> None:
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
        now = self._clock()
        self.seconds[self._open[-1]] += now - (self._since or now)
        self._since = now


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=4)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; the main thread's only")
    options = parser.parse_args()
    accounts = Accounts(time.thread_time if options.cpu_time else time.perf_counter)
    for account, owner, names in CHARGES:
        for name in names:
            accounts.charge(account, owner, name)
    with tempfile.TemporaryDirectory() as folder, silenced():
        collection = Collection(Path(folder), SETTINGS | {"episodes": options.episodes})
        collection.run()

    total = accounts.seconds.total()
    print(f"{collection.attempts} attempts, {collection.successes} kept, {total:.1f} s")
    for account, seconds in accounts.seconds.most_common():
        print(f"  {account:22}{seconds:7.2f} s")
    added = accounts.seconds["provenance"] / (total - accounts.seconds["provenance"])
    print(f"provenance adds {added:.2%}")
    sys.exit(added >= 0.02)


if __name__ == "__main__":
    main()

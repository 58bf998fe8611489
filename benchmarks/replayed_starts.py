"""`check` and `split` on a dataset of the size and kind of stable-worldmodel's published PushT.

It generates 185 starts that are each replayed 101 times with noise, without provenance or pictures, as an
HDF5 file and as a Lance table. In each format it checks a random split, plans one, and checks that. Which
starts a split shares is counted from the generator's own list. Times are of the processor, in this process.

    python benchmarks/replayed_starts.py
"""

import sys
import tempfile
import time
from pathlib import Path

import lance
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from dr_audit import audit
from support.replayed_starts import write_replayed_starts

STARTS, REPLAYS, LENGTH = 185, 101, 125


def measure(path, start_of):
    def timed(step):
        began = time.process_time()
        return step(audit.open(path, config=False)), f"{time.process_time() - began:.1f} s"

    def checked(what, evaluate, **split):
        report, took = timed(lambda data: data.check(ignore="provenance-missing", **split))
        shared = set(start_of[evaluate]) & set(np.delete(start_of, evaluate))
        found = ", ".join(f"{f.rule} in {len(f.episodes):,} episodes" for f in report.findings) or "nothing"
        print(f"  check, {what} split: {took}; {len(shared)} starts are shared, and it finds {found}")

    summary, took = timed(lambda data: data.show())
    print(f"{summary.storage}: {summary.episodes:,} episodes, {summary.frames:,} rows\n  show: {took}")
    chosen = np.random.default_rng(0).choice(len(start_of), len(start_of) // 5, replace=False)
    checked("random", chosen, eval=chosen.tolist())
    split, took = timed(lambda data: data.split(path.with_name(f"{path.name}.json")))
    print(f"  split: {took}; {len(split.eval):,} episodes evaluate")
    checked("planned", split.eval, split=split.output)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        file, table = Path(folder) / "pusht.h5", Path(folder) / "pusht.lance"
        start_of = write_replayed_starts(file, STARTS, REPLAYS, LENGTH)
        rows = audit.open(file, config=False).sql("""
            SELECT episode_index::INT AS episode_idx, frame_index::INT AS step_idx, action, proprio, state
            FROM frames
        """)
        lance.write_dataset(rows, table)
        for path in (file, table):
            measure(path, start_of)

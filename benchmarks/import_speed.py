"""How long `import` takes for a table of 100,000 attempts with ten draws each."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from dr_audit import audit

ROWS = 100_000

with tempfile.TemporaryDirectory() as folder:
    random, table = np.random.default_rng(0), Path(folder, "attempts.csv")
    columns = {"seed": np.arange(ROWS), "success": random.random(ROWS) < 0.8}
    pyarrow.csv.write_csv(pa.table(columns | {f"draw{n}": random.random(ROWS) for n in range(10)}), table)
    for turn in ("first", "again"):
        wall, cpu = time.perf_counter(), time.process_time()
        audit.import_(Path(folder, "attempts"), table)
        print(f"{turn}: {time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s of CPU")

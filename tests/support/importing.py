"""Datasets without provenance, and sources to import into them."""

import csv

from dr_audit import audit
from support.synthetic import trajectories, write_dataset

LENGTHS = (12, 15, 12, 18, 20, 15)


def episodes_of(lengths, seed=0):
    return [next(trajectories(1, length, seed=seed + index)) for index, length in enumerate(lengths)]


def bare_dataset(root, lengths=LENGTHS, **options):
    write_dataset(root, episodes_of(lengths), **options)
    return root


def attempt_rows(lengths=LENGTHS):
    """A success for each episode, and a failure after the second and the fourth."""
    rows = []
    for episode, length in enumerate(lengths):
        rows.append({"episode": episode, "success": True, "length": length})
        rows += [{"episode": None, "success": False, "length": 7}] * (episode in (1, 3))
    return [row | {"seed": 100 + at, "friction": 0.5 + at / 16} for at, row in enumerate(rows)]


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def query(root, sql):
    return [tuple(row.values()) for row in audit.open(root, config=False).sql(sql).to_pylist()]


def files_of(root):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in root.rglob("*") if path.is_file()}

import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from dr_audit.schemas.fingerprint import fingerprint
from support.docs import examples
from support.recording import decoded, stored

SAMPLE = Path(__file__).parents[2] / "samples/pusht"


def test_the_sample_is_small_and_has_every_kind_of_failure():
    assert sum(path.stat().st_size for path in SAMPLE.rglob("*") if path.is_file()) < 10**6
    failures = [attempt for attempt in stored(SAMPLE).attempts if attempt.outcome == "failure"]
    assert {"no contact", "wrong side", "lost contact"} <= {attempt.failure_reason for attempt in failures}
    for attempt in failures:
        touching = [row[0] for row in pq.read_table(SAMPLE / attempt.trace)["next.contact"].to_pylist()]
        assert any(touching) == (attempt.failure_reason != "no contact")
        if attempt.failure_reason == "lost contact":
            assert touching[attempt.failure_frame - 1] and not any(touching[attempt.failure_frame :])
    assert len(decoded(SAMPLE / failures[0].clips["observation.image"])) == failures[0].frame_count


def test_each_episode_has_its_attempts_fingerprint_and_contacts_on_the_block():
    rows = pq.read_table(SAMPLE / "data")
    saved = [attempt for attempt in stored(SAMPLE).attempts if attempt.episode_status == "saved"]
    episodes = [rows.filter(rows["episode_index"].to_numpy() == a.episode_index).to_pydict() for a in saved]
    assert list(map(fingerprint, episodes)) == [attempt.fingerprint for attempt in saved]
    contacts = [[x for touching, x, _ in episode["next.contact"] if touching] for episode in episodes]
    assert (min(map(min, contacts)), max(map(max, contacts))) == (-60, 60)


@pytest.mark.sim
def test_the_script_makes_the_samples_attempts_again(tmp_path):
    pytest.importorskip("gym_pusht")
    _, *arguments, _ = examples("test_the_script_makes_the_samples_attempts_again")[0].split()
    subprocess.run([sys.executable, *arguments, tmp_path / "pusht", "--attempts", "4"], check=True)
    again, sample = (
        [(a.seed, a.outcome, a.failure_reason) for a in stored(root).attempts[:4]]
        for root in (tmp_path / "pusht", SAMPLE)
    )
    assert again == sample

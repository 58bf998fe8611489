import argparse
import dataclasses
import hashlib
import math
from pathlib import Path

import numpy as np
import pytest

from dr_audit.recorder import Recorder
from dr_audit.recorder.privacy import scrub
from support.recording import stored


@pytest.fixture(autouse=True)
def _identity(monkeypatch):
    monkeypatch.setattr("getpass.getuser", lambda: "mira")
    monkeypatch.setattr("socket.gethostname", lambda: "node7.lab.example")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/mira/My Data/cup.obj", "cup.obj"),
        ("/home/mira", "<hidden>"),
        ("~/data/set", "set"),
        (r"C:\Users\mira\cup.obj", "cup.obj"),
        ("cannot open '/srv/my files/a.xml' or /srv/b.xml: gone", "cannot open 'a.xml' or b.xml: gone"),
        ("../../home/mira/a", "../../home/<hidden>/a"),
        ("/srv/a:/srv/b", "a:b"),
        ("file:///srv/a.urdf", "a.urdf"),
        ("mira@node7.lab.example, node7_run", "<hidden>@<hidden>, <hidden>_run"),
        ("https://me:pw@example.org/a/b", "https://example.org/a/b"),
        *[(text, text) for text in ("datasets/banana", "../a/b", "3 m/s", "1 / 2", "admiral", "(a+b)/2")],
    ],
)
def test_scrub(text, expected):
    assert scrub(text) == expected


def test_a_run_keeps_its_settings_but_nothing_about_the_machine(tmp_path):
    @dataclasses.dataclass
    class Physics:
        gravity: np.ndarray
        limit: float
        sampler: object

    (mesh := tmp_path / "cup.obj").write_bytes(b"v 0 0 0")
    settings = argparse.Namespace(
        out=Path("/home/mira/sets/a"),
        hf_token="abc",
        physics=Physics(np.array([0, -9.5]), math.inf, object()),
    )
    command = ["/home/mira/collect.py", "--out=/home/mira/sets/a", "--token", "abc", "--seed", "3"]
    Recorder(tmp_path, settings=settings, command=command, assets={"cup": mesh}).close()
    run = stored(tmp_path).run
    assert run.command == ["collect.py", "--out=a", "--token", "<hidden>", "--seed", "3"]
    physics = {"gravity": [0, -9.5], "limit": "Infinity", "sampler": "object"}
    assert run.settings == {"out": "a", "hf_token": "<hidden>", "physics": physics}
    assert run.asset_hashes == {"cup": hashlib.sha256(b"v 0 0 0").hexdigest()}
    assert run.libraries["numpy"] == np.__version__

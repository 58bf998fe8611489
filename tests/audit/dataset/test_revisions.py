"""Which of a repo id's cached commits is read."""

import os
import shutil

import pytest

from support import FIXTURES, copy_dataset, run, run_json

TAGGED, NEWER = "a1" * 20, "b2" * 20


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("HF_LEROBOT_HOME", "HF_HUB_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    return tmp_path / "lerobot"


def download(hub, commit, *refs):
    repository = hub / "datasets--me--bananas"
    shutil.copytree(FIXTURES / "l11_banana_dr", repository / "snapshots" / commit, copy_function=os.symlink)
    for ref in refs:
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs" / ref).write_text(commit)
    return repository / "snapshots" / commit


def commit_read():
    return run_json("show", "me/bananas")["commit"]


def test_the_format_tag_outranks_a_newer_main(home):
    download(home / "hub", NEWER, "main")
    assert commit_read() == NEWER
    os.utime(download(home / "hub", TAGGED, "v3.0"), (0, 0))
    assert commit_read() == TAGGED
    assert TAGGED in run("show", "me/bananas").stdout
    assert "me/bananas@a1a1a1a" in run("check", "me/bananas", "--quick").stdout


def test_the_tag_counts_in_the_hub_clients_cache_too(home):
    download(home / "hub", NEWER, "main")
    download(home.parent / "hub", TAGGED, "v3.0")
    assert commit_read() == TAGGED


def test_a_recording_comes_first_and_an_old_download_last(home):
    local = copy_dataset(FIXTURES / "l11_banana_dr", home / "me/bananas")
    snapshot = download(home / "hub", TAGGED, "v3.0")
    assert commit_read() is None
    (local / ".cache/huggingface/download").mkdir(parents=True)
    assert commit_read() == TAGGED
    shutil.rmtree(snapshot.parent.parent)
    assert commit_read() is None


def test_no_other_commit_stands_in_for_the_tagged_one(home):
    download(home / "hub", NEWER, "main")
    shutil.rmtree(download(home / "hub", TAGGED, "v3.0"))
    assert "refs/v3.0 names a commit" in run("show", "me/bananas").stderr


def test_commits_without_a_name_are_not_chosen_among(home):
    download(home / "hub", TAGGED)
    assert commit_read() == TAGGED
    download(home / "hub", NEWER)
    assert "several commits" in run("show", "me/bananas").stderr

"""`hf://` addresses, through the real huggingface_hub and a mock of the Hub on loopback."""

import sys

import numpy as np
import pytest

from dr_audit import audit
from support import DATA, FIXTURES, SAMPLES, WORLD, WRIST, run, run_json, video
from support.hub_downloads import REPO, download_hub
from support.tui import opened, screen_text

L11, STORAGE = FIXTURES / "l11_banana_dr", FIXTURES / "storage"
ADDRESS = f"hf://{REPO}"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with download_hub(tmp_path / "hf", monkeypatch) as hub:
        yield hub


def newly_sent(hub):
    """Apart from the metadata."""
    sent, hub.sent = hub.sent, []
    return sorted(name for name in sent if not name.startswith(("meta/", ".")))


def refusal(*arguments):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr.splitlines()[-1]


def test_each_command_downloads_only_what_it_needs(hub, tmp_path):
    commit = hub.publish(L11, "v3.0")
    summary = run_json("show", ADDRESS)
    assert (summary["repo_id"], summary["commit"], summary["fingerprint"]) == (REPO, commit, None)
    assert summary["root"] == str(tmp_path / "hf/lerobot/hub/datasets--lab--bananas/snapshots" / commit)
    assert (summary["episodes"], summary["frames"], summary["kept"]) == (4, 132, 4)
    assert {(f["rule"], f["severity"]) for f in summary["findings"]} == {("file-not-downloaded", "info")}
    assert run("triage", ADDRESS).exit_code == 0
    assert newly_sent(hub) == []

    assert run_json("sql", ADDRESS, "SELECT count(*) AS n FROM frames") == [{"n": 132}]
    quick = run("check", ADDRESS, "--quick")
    assert quick.exit_code == 0 and f"{REPO}@{commit[:7]}" in quick.stdout
    assert newly_sent(hub) == [DATA]

    assert np.array_equal(audit.open(ADDRESS).frame(1, WRIST, 5), audit.open(L11).frame(1, WRIST, 5))
    assert newly_sent(hub) == [video(WRIST)]

    report, local = run_json("check", ADDRESS), run_json("check", L11)
    assert all(report[key] == local[key] for key in ("verdict", "findings", "skipped"))
    assert newly_sent(hub) == [video(WORLD)]
    assert run_json("show", ADDRESS)["fingerprint"] == run_json("show", L11)["fingerprint"]
    assert run("diff", L11, ADDRESS).exit_code == 0


def test_one_opened_dataset_goes_from_metadata_to_clips(hub):
    hub.publish(SAMPLES / "demo", "main")
    data, local = audit.open(ADDRESS), audit.open(SAMPLES / "demo")
    assert data.triage().drivers == local.triage().drivers
    assert newly_sent(hub) == []
    assert np.array_equal(data.frame(attempt=0), local.frame(attempt=0))
    assert [name.split("/")[0] for name in newly_sent(hub)] == ["attempts", "data"]


def test_not_downloaded_is_not_missing_and_a_repo_id_never_uses_the_network(hub):
    files = hub.commits[hub.publish(L11)]
    hub.publish({name: content for name, content in files.items() if name != video(WORLD)}, "v3.0")
    run("show", ADDRESS)
    hub.requests.clear()
    findings = {
        f["rule"]: f["files"] for f in run_json("show", REPO)["findings"] if video(WORLD) in f["files"]
    }
    assert findings == {"file-missing": [video(WORLD)]}
    report = run_json("check", REPO, "--ignore", "file-missing")
    assert (report["exit_status"], report["findings"], hub.requests) == (2, [], [])
    assert "not downloaded" in report["error"] and ADDRESS in report["error"]


def test_the_revision_is_the_one_asked_for_or_else_lerobots(hub):
    newer = hub.publish(FIXTURES / "depth_ramp", "main", "wip")
    assert run_json("show", ADDRESS)["commit"] == newer
    tagged = hub.publish(L11, "v3.0")
    for suffix, commit in {"": tagged, "@wip": newer, f"@{newer}": newer}.items():
        assert run_json("show", ADDRESS + suffix)["commit"] == commit
    assert "has no revision v9" in refusal("show", f"{ADDRESS}@v9")


def test_a_private_or_absent_dataset_says_how_to_log_in(hub, monkeypatch):
    hub.publish(L11, "main")
    hub.token = "hf_made_up"
    for address in (ADDRESS, "hf://lab/nothing"):
        assert "hf auth login" in refusal("show", address)
    monkeypatch.setenv("HF_TOKEN", hub.token)
    assert run_json("show", ADDRESS)["episodes"] == 4


def test_a_rate_limit_is_named_and_never_taken_for_an_absent_tag(hub):
    hub.publish(L11, "v3.0")
    hub.publish(FIXTURES / "depth_ramp", "main")
    hub.trouble = lambda method, path: 429 if path.endswith("v3.0") else None
    assert "limits the rate" in refusal("show", ADDRESS)
    hub.trouble = lambda method, path: 429 if "/data/" in path else None
    assert "limits the rate" in refusal("check", ADDRESS)
    replies = iter([429, 429])
    hub.trouble = lambda method, path: next(replies, None) if "/data/" in path else None
    assert run("check", ADDRESS, "--quick").exit_code == 0


def test_an_interrupted_download_is_no_finding_and_is_taken_up_again(hub):
    hub.publish(L11, "v3.0")
    hub.trouble = lambda method, path: "cut" if WRIST in path else None
    assert f"cannot download {video(WRIST)}" in refusal("check", ADDRESS)
    assert {finding["rule"] for finding in run_json("show", REPO)["findings"]} == {"file-not-downloaded"}
    hub.trouble, hub.sent = lambda method, path: None, []
    assert run("check", ADDRESS).exit_code == 0
    assert DATA not in hub.sent


def test_what_is_downloaded_opens_while_the_hub_is_down(hub):
    commit = hub.publish(L11, "main")
    run("check", ADDRESS, "--quick")
    hub.trouble = lambda method, path: 503
    assert commit in run_json("check", ADDRESS, "--quick")["dataset"]


def test_a_large_download_is_announced_first(hub, monkeypatch):
    hub.publish(L11, "main")
    monkeypatch.setattr("dr_audit.audit.sources.dataset.hub.LARGE_BYTES", 300_000)
    hub.trouble = lambda method, path: 500 if path.endswith(".mp4") else None
    size = sum(path.stat().st_size for path in L11.rglob("*.mp4"))
    said = [line for line in run("check", ADDRESS).stderr.splitlines() if line.startswith("Downloading")]
    assert len(said) == 1 and said[0].startswith(f"Downloading {size / 1000:.1f} kB of videos in 2 files to ")


@pytest.mark.parametrize("name", ["l11_lance", "pusht.h5", "pusht.lance"])
def test_other_storage_formats(hub, name):
    inner = "" if name == "l11_lance" else f"data/{name}"
    paths = [STORAGE / name, *(STORAGE / name).rglob("*")]
    files = {p.relative_to(STORAGE).as_posix().replace(name, inner).lstrip("/"): p for p in paths}
    commit = hub.publish({path: file.read_bytes() for path, file in files.items() if file.is_file()}, "main")
    summary = run_json("show", ADDRESS)
    assert (summary["commit"], summary["episodes"]) == (commit, 4)
    assert {finding["rule"] for finding in summary["findings"]} <= {"file-not-downloaded"}
    assert run("check", ADDRESS, "--quick").exit_code == 0
    assert not [path for path in hub.sent if path.startswith("videos")]
    assert run("check", ADDRESS).exit_code == 0


@pytest.mark.parametrize(
    ("address", "files", "words"),
    [
        (ADDRESS, ["README.md"], "has no meta/info.json"),
        (ADDRESS, ["a.h5", "b.h5"], "download one"),
        ("hf://bananas", [], "hf://owner/name"),
        (f"{ADDRESS}@../up", [], "hf://owner/name"),
    ],
)
def test_what_is_not_one_dataset_is_one_line(hub, address, files, words):
    hub.publish(dict.fromkeys(files, b"x"), "main")
    assert words in refusal("show", address)
    assert newly_sent(hub) == []


def test_without_the_library_it_gives_the_install_command(hub, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert 'pip install ".[hub]"' in refusal("show", ADDRESS)


async def test_the_terminal_interface_downloads_once(hub):
    commit = hub.publish(L11, "v3.0")
    async with opened(ADDRESS) as pilot:
        assert f"{REPO}@{commit[:7]}" in screen_text(pilot) and "PASS" in screen_text(pilot)
    assert newly_sent(hub) == [DATA, video(WORLD), video(WRIST)]

"""What `record` and `preview` do before Genesis starts."""

import subprocess
import sys

import pytest

from dr_audit.audit.cli import preview, record
from dr_audit.audit.cli._collector import given
from dr_audit.recorder import Recorder
from dr_audit.recorder.genesis import libraries
from dr_audit.recorder.genesis.preview import montage
from dr_audit.recorder.genesis.scene import SceneCache
from dr_audit.recorder.genesis.settings import Settings
from support import SAMPLES, copy_dataset, run
from support.collector import FakeScene
from support.docs import examples
from support.recording import stored


@pytest.fixture(autouse=True)
def _no_sim_extra(monkeypatch):
    monkeypatch.setattr(libraries, "find_spec", lambda name: None)


def refusal(*arguments):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr


def parsed(command, line):
    with command.make_context("command", line.split()) as context:
        return given(context.params)


def files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_each_setting_is_a_flag_with_the_same_default():
    defaults = record.command.make_context("record", ["--output-dir", "x"]).params
    flagged = Settings().model_dump(exclude={"scale_inertia"})
    assert {name: defaults[name] for name in flagged} == flagged


@pytest.mark.parametrize(
    "flags", ["--pick 014_lemon 018_plum", "--pick=014_lemon 018_plum", "--pick 014_lemon --pick 018_plum"]
)
def test_a_list_takes_values_up_to_the_next_flag(flags):
    options = parsed(record.command, f"{flags} --dr-mass 0.5 2 --output-dir x")
    assert (options["pick"], options["dr_mass"]) == (("014_lemon", "018_plum"), (0.5, 2))
    assert parsed(preview.command, "--seeds 0 1 --object-color")["seeds"] == (0, 1)


@pytest.mark.parametrize("name", ["l11_banana_dr", "demo"])
def test_the_samples_commands_are_those_in_their_readme(name):
    recorded = stored(SAMPLES / name).run
    documented = examples("test_the_samples_commands_are_those_in_their_readme")
    assert recorded.command in [text.replace("\\", "").split() for text in documented]
    options = parsed(record.command, " ".join(recorded.command[2:]))
    del options["output_dir"]
    assert Settings.checked(options) == Settings.checked(recorded.settings)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--episodes 0", "--episodes 0: should be greater"),
        ("--episodes 4 --max-attempts 3", "--max-attempts 3 is fewer than --episodes 4"),
        ("--img-width 641", "--img-width 641: should be a multiple of 2"),
        ("--seed -1", "--seed -1"),
        ("--pick 011_banana apple", "name one or more of 011_banana"),
        ("--repo-id banana", "OWNER/NAME"),
        ("--dr-runtime --dr-friction 1.3 0.7", "lower bound first"),
        ("--dr-runtime --dr-mass 0 1", "--dr-mass 0"),
        ("--dr-runtime --dr-cam-pos nan", "--dr-cam-pos nan"),
        ("--dr-friction 0.5 1", "--dr-friction has no effect without --dr-runtime"),
        ("--dr-object-color", "--dr-object-color has no effect without --dr-appearance"),
        ("--overwrite --resume", "exclude each other"),
        ("", 'pip install ".[sim]"'),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(flags, message, tmp_path):
    assert message in refusal("record", "--output-dir", tmp_path / "out", *flags.split())
    assert not any(tmp_path.iterdir())


def test_preview_refusals(tmp_path):
    assert "--table-jitter 2" in refusal("preview", "--table-jitter", "2")
    assert "--seeds" in refusal("preview", "--seeds", "0", "-1")
    assert 'pip install ".[sim]"' in refusal("preview", "--output-dir", tmp_path / "out")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--resume continues it, and --overwrite deletes it"),
        ("--overwrite --fps 0", "--fps 0"),
        ("--overwrite", "[sim]"),
        ("--resume --fps 30", "--fps was 5, not 30"),
        ("--resume --episodes 5 --dr-mass 0.8 1.2", "[sim]"),
    ],
)
def test_a_refusal_leaves_the_dataset_as_it_was(flags, message, tmp_path):
    root = copy_dataset(SAMPLES / "l11_banana_dr", tmp_path / "out")
    before = files(root)
    assert message in refusal("record", "--output-dir", root, *flags.split())
    assert files(root) == before


def test_only_a_dataset_is_overwritten(tmp_path):
    (tmp_path / "meta").mkdir()
    (tmp_path / "meta/info.json").write_text('{"title": "thesis"}')
    assert "is not a dataset" in refusal("record", "--output-dir", tmp_path, "--overwrite")
    assert "is a file" in refusal("record", "--output-dir", tmp_path / "meta/info.json", "--overwrite")


def test_another_collectors_dataset_is_not_resumed_nor_a_live_one_touched(l11):
    assert "did not make it" in refusal("record", "--output-dir", l11, "--resume")
    with Recorder(l11):
        assert "another process" in refusal("record", "--output-dir", l11, "--overwrite")


def test_help_loads_no_recorder():
    code = (
        "import sys; from dr_audit.audit.cli import main\n"
        "for name in 'record', 'preview': main([name, '--help'], standalone_mode=False)\n"
        "sys.exit('dr_audit.recorder' in sys.modules)"
    )
    assert "--dr-friction LOW HIGH" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_a_montage_has_a_tile_for_the_baseline_and_each_seed():
    settings, lines = Settings(dr_appearance=True, img_width=96, img_height=64), []
    sheet = montage(settings, [7, 8], lines.append, SceneCache(FakeScene))
    assert [line[6:].split(":")[0] for line in lines[1:]] == [
        "baseline",
        "appearance seed 7",
        "appearance seed 8",
    ]
    tables = [sheet.getpixel((sheet.width * tile // 6, sheet.height - 10)) for tile in (1, 3, 5)]
    assert tables[0] == (142, 112, 91)
    assert len(set(tables)) == 3

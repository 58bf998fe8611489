"""From `triage --weights` to the frames that `lerobot-train` draws."""

import shlex
import sys
from collections import Counter

import pytest

from dr_audit import audit
from dr_audit.recorder import train
from dr_audit.recorder.weights import Weights, WeightsError
from support import DATA, FIXTURES, SAMPLES, edit_rows
from support.docs import examples

HEAVY, PUSHT = FIXTURES / "heavy_banana", SAMPLES / "pusht"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    audit.open(HEAVY).triage(weights=(path := tmp_path_factory.mktemp("weights") / "w.csv"), eval="14:16")
    return path


def test_weights_fit_their_dataset_wherever_it_is(written, heavy):
    assert list(Weights(written).of_episodes(heavy, range(14))) == list(range(14))


def test_another_dataset_an_edited_one_and_an_eval_episode_are_refused(written, heavy):
    weights = Weights(written)
    with pytest.raises(WeightsError, match=r"episode 0 of .* is not the one"):
        weights.of_episodes(PUSHT, range(14))
    with pytest.raises(WeightsError, match="no weight for 2 of the episodes to train on, such as episode 14"):
        weights.of_episodes(heavy, range(16))
    with edit_rows(heavy / DATA) as rows:
        next(row for row in rows if row["episode_index"] == 3)["action"][0] += 1
    with pytest.raises(WeightsError, match=r"episode 3 of .* is not the one"):
        weights.of_episodes(heavy, range(14))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "cannot read"),
        (b"\xff\xfe\x00", "cannot read"),
        (b'"episode_index","attempt","weight"\n0,0,1\n', "write them again"),
        (b"episode_index,weight,fingerprint\n0,1,a\n0,2,a\n", "twice"),
        *(
            (b"episode_index,weight,fingerprint\n0,%b,a\n" % w, "must be a number")
            for w in (b"-1", b"inf", b"")
        ),
    ],
)
def test_a_bad_file_is_named(content, message, tmp_path, monkeypatch, capsys):
    (path := tmp_path / "w.csv").write_bytes(content)
    monkeypatch.setattr(sys, "argv", ["train", "--weights", str(path)])
    with pytest.raises(SystemExit, match="2"):
        train.main()
    assert message in (said := capsys.readouterr().err) and str(path) in said


@pytest.mark.sim
def test_the_manuals_command_trains(tmp_path, monkeypatch, capsys):
    """The whole of `lerobot-train` runs, but for the gradient steps, where the batches are counted."""
    from lerobot.scripts import lerobot_train

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    (tmp_path / "datasets").symlink_to(SAMPLES)
    data = audit.open(PUSHT)
    data.triage(weights="weights.csv", train="1:20")
    weights = Weights(tmp_path / "weights.csv").of_episodes(PUSHT, range(1, 20))
    # The five episodes furthest apart in weight, not in order and not from the start.
    ranked = sorted(weights, key=weights.get)
    episodes = [*ranked[-2:], *ranked[:3]]
    lengths = data.sql("SELECT length FROM episodes ORDER BY episode_index")["length"].to_pylist()
    frames = sum(lengths[episode] for episode in episodes)
    assert weights[episodes[0]] > 1.5 * weights[episodes[-1]]

    drawn = Counter()

    def count(metrics, policy, batch, *arguments, **options):
        drawn.update(batch["episode_index"].flatten().tolist())
        return metrics, {}

    monkeypatch.setattr(lerobot_train, "update_policy", count)
    (command,) = examples("test_the_manuals_command_trains")
    arguments = shlex.split(command.replace("\\\n", ""))[3:]
    arguments += f"""--dataset.episodes={str(episodes).replace(" ", "")} --dataset.video_backend=pyav
        --steps=1 --batch_size={frames} --num_workers=0 --save_checkpoint=false --policy.device=cpu
        --policy.pretrained_backbone_weights=null --policy.dim_model=16 --policy.chunk_size=2
        --policy.n_action_steps=2""".split()
    if hasattr(lerobot_train, "make_trackio_logger"):
        arguments.append("--trackio.enable=false")
    monkeypatch.setattr(sys, "argv", arguments)
    train.main()
    total = sum(weights[episode] * lengths[episode] for episode in episodes)
    assert drawn == pytest.approx({e: frames * weights[e] * lengths[e] / total for e in episodes}, abs=1)

    for changes, message in {
        f"--dataset.root={HEAVY} --dataset.episodes=[1,2]": "another dataset's",
        "--dataset.streaming=true": "streaming",
    }.items():
        monkeypatch.setattr(sys, "argv", [*arguments, "--output_dir=refused", *changes.split()])
        with pytest.raises(SystemExit, match="2"):
            train.main()
        assert message in capsys.readouterr().err

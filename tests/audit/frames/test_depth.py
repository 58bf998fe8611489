import numpy as np
import pytest
from PIL import Image

from dr_audit.audit.sources.dataset import Camera, Feature, open_dataset
from dr_audit.audit.sources.frames import (
    INVALID_COLOUR,
    DepthScale,
    FrameSource,
    colour_partner,
    episode_footage,
)
from dr_audit.audit.sources.frames.depth import DepthMap
from dr_audit.audit.sources.frames.pairs import viewing_order
from dr_audit.schemas.fingerprint import fingerprint
from support import FIXTURES, run
from support.depth import DEPTH, millimetres, write_depth

RAMP = FIXTURES / "depth_ramp"
RAMP_DEPTHS = [DEPTH, "observation.depth_l"]


def picture(root, key=DEPTH, episode=0, frame=0):
    dataset = open_dataset(root)
    with FrameSource(dataset) as source:
        return source.picture(episode_footage(dataset, episode), key, frame)


def holed(episode):
    frames = millimetres(episode)
    frames[:, :10, :20], frames[:, -1, -1] = 0, 65_535
    return frames


@pytest.mark.parametrize("key", RAMP_DEPTHS)
def test_the_known_values(key):
    depth = picture(RAMP, key).depth
    assert [depth[12, 10], depth[40, 60]] == pytest.approx([0.5, 1.4], abs=1e-3)


def test_every_frame_of_depth_video_can_be_sought():
    for frame in range(10):
        np.testing.assert_allclose(*(picture(RAMP, key, 1, frame).depth for key in RAMP_DEPTHS), atol=1e-3)


@pytest.mark.parametrize(
    ("storage", "marked", "form"),
    [
        ("video", True, lambda mm: mm),
        ("image", True, lambda mm: np.where(mm, mm / 1000, np.inf).astype(np.float32)),
        ("image", False, lambda mm: mm),
        ("image", False, lambda mm: np.stack([mm] * 3, axis=-1)),
        ("array", False, lambda mm: mm),
        ("array", False, lambda mm: np.stack([mm] * 3, axis=-1)),
        ("array", False, lambda mm: np.stack([mm] * 3, axis=1)),
    ],
)
def test_metres_and_holes_from_every_storage(tmp_path, storage, marked, form):
    found = picture(
        write_depth(tmp_path, lambda e: form(holed(e)), storage, marked=marked, count=2), DEPTH, 1, 3
    )
    expected = np.where(holed(1)[3], holed(1)[3] / 1000, np.nan)
    np.testing.assert_allclose(found.depth[:-1], expected[:-1], atol=1e-3)
    assert (found.distance_at(0, 0), found.distance_at(48, 0)) == ("no reading", None)
    assert {tuple(colour) for colour in found.rgb[:10, :20].reshape(-1, 3)} == {INVALID_COLOUR, (0, 0, 0)}
    assert found.scale == DepthScale(0.5, 1.4)


def test_the_distance_under_the_mouse(tmp_path):
    assert picture(RAMP, RAMP_DEPTHS[1]).distance_at(12, 10) == "0.500 m"
    assert picture(write_depth(tmp_path, holed, count=1)).distance_at(47, 63) == "10 m or more"


def test_depth_arrays_stay_in_the_fingerprint_that_the_recorder_took(tmp_path):
    dataset = open_dataset(write_depth(tmp_path, storage="array", marked=False, count=1))
    assert DEPTH not in dataset.value_columns
    assert dataset.fingerprints[0] == fingerprint(dataset.values(0) | {DEPTH: millimetres(0)})


def test_one_distance_has_one_colour_through_an_episode(tmp_path):
    def receding(episode):
        frames = millimetres(episode)
        frames[:, 0] = 1000 + 200 * np.arange(len(frames))[:, None]
        return frames

    write_depth(tmp_path, receding, "image", count=1)
    first, last = (picture(tmp_path, frame=frame) for frame in (0, 13))
    assert first.scale == last.scale and (first.rgb[-1] == last.rgb[-1]).all() and last.scale.far >= 3.6


def test_the_scale_darkens_evenly_and_ignores_the_sky():
    grey = np.asarray(Image.fromarray(DepthScale(0, 1).bar(9)[None]).convert("L"), int)[0]
    assert (np.diff(grey) < -15).all() and (np.diff(grey) > -35).all()
    metres = np.vstack([np.full((30, 50), 100), np.tile(np.linspace(1, 3, 50), (30, 1))]).astype(np.float32)
    assert DepthScale.spanning([DepthMap(metres, np.inf, 0, 32)]).ticks() == [
        (0, "1 m"),
        (0.5, "2 m"),
        (1, "3 m"),
    ]


@pytest.mark.parametrize(
    ("names", "order", "partner"),
    [
        ("images.head images.left depth_h", "images.head depth_h images.left", "images.head"),
        (
            "images.wrist_depth images.wrist2 images.wrist",
            "images.wrist2 images.wrist images.wrist_depth",
            "images.wrist",
        ),
        (
            "images.depth.top images.rgb.side images.rgb.top",
            "images.rgb.side images.rgb.top images.depth.top",
            "images.rgb.top",
        ),
        ("depth images.depth_camera", "images.depth_camera depth", "images.depth_camera"),
        ("images.head images.hand depth_h", "images.head images.hand depth_h", None),
    ],
)
def test_depth_follows_its_colour_camera(names, order, partner):
    cameras = [Camera(f"observation.{name}", Feature(dtype="video")) for name in names.split()]
    assert [camera.key for camera in viewing_order(cameras)] == [
        f"observation.{name}" for name in order.split()
    ]
    (depth,) = (camera for camera in cameras if camera.is_depth)
    assert getattr(colour_partner(cameras, depth), "key", None) == (partner and f"observation.{partner}")


def test_a_contact_sheet_has_the_scale_and_marks_holes(tmp_path):
    run(
        "show",
        write_depth(tmp_path / "d", holed, "image", count=1),
        "--episode",
        0,
        "--frames",
        tmp_path / "s.png",
    )
    sheet = np.asarray(Image.open(tmp_path / "s.png"))
    assert (sheet[:-56] == INVALID_COLOUR).all(axis=2).sum() == 4 * 25 * 100
    legend = {tuple(colour) for colour in sheet[-56:].reshape(-1, 3)}
    assert {INVALID_COLOUR, *map(tuple, DepthScale(0, 1).bar(2))} <= legend


@pytest.mark.sim
@pytest.mark.parametrize("encoding", [{}, {"use_log": False, "depth_min": 0.2, "depth_max": 3.0}])
def test_the_same_metres_as_lerobots_loader(tmp_path, encoding):
    from lerobot.configs.video import DepthEncoderConfig
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    from dr_audit.recorder import RecordedDataset
    from support.audits import alarms

    def marked(dtype):
        return {
            "dtype": dtype,
            "shape": (48, 64, 1),
            "names": ["height", "width", "channel"],
            "info": {"is_depth_map": True},
        }

    features = {"video": marked("video"), "mm": marked("image"), "m": marked("image")}
    features["array"] = {"dtype": "uint16", "shape": (48, 64, 1), "names": None}
    features = {f"observation.depth_{name}": feature for name, feature in features.items()}
    root, encoder = tmp_path / "d", DepthEncoderConfig(**encoding)
    with RecordedDataset(
        LeRobotDataset.create("local/d", 10, features, root=root, depth_encoder=encoder)
    ) as writer:
        writer.attempt(1, task="look")
        for frame in holed(0)[..., None]:
            frame[-1, -1] = 2000
            writer.add_frame(
                dict.fromkeys(features, frame) | {"observation.depth_m": (frame / 1000).astype(np.float32)}
            )
        writer.save_episode()
    loader = LeRobotDataset("local/d", root=root, depth_output_unit="m", video_backend="pyav")
    for frame in (0, 3, 13):
        for key in features:
            ours, theirs = (
                picture(root, key, frame=frame).depth,
                np.squeeze(np.asarray(loader[frame][key], float)),
            )
            theirs /= 1000 if key.endswith("array") else 1
            assert (np.isnan(ours) == (holed(0)[frame] == 0)).all()
            np.testing.assert_allclose(ours[~np.isnan(ours)], theirs[~np.isnan(ours)], rtol=1e-5)
    assert not alarms(root)

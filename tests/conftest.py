import gc
import signal

import pytest
from hypothesis import HealthCheck, settings

from support import FIXTURES, SHARED, copy_dataset

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A background job inherits an ignored SIGINT, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """What was imported lives to the end, and searching it for cycles again and again is slow."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def _own_user_folders(tmp_path_factory, monkeypatch):
    """No test reads or writes the real user's data."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.getbasetemp() / "user-data"))


@pytest.fixture(autouse=True)
def _tracebacks(monkeypatch):
    """A bug must fail its test, not pass for a clear error."""
    monkeypatch.setenv("DR_AUDIT_DEBUG", "1")


@pytest.fixture
def shared(tmp_path):
    """A writable copy of a dataset under ../shared/datasets, by name. Skips where that is absent."""

    def copy(name):
        if not (SHARED / name).is_dir():
            pytest.skip(f"{name} is not beside this checkout")
        return copy_dataset(SHARED / name, tmp_path / name)

    return copy


@pytest.fixture
def l11(tmp_path):
    """A writable copy of the course lab's dataset: written by LeRobot, 4 episodes, H.264, a sidecar."""
    return copy_dataset(FIXTURES / "l11_banana_dr", tmp_path / "l11_banana_dr")


@pytest.fixture
def heavy(tmp_path):
    """The same with 26 attempts, of which the 16 with the lightest bananas were kept; AV1."""
    return copy_dataset(FIXTURES / "heavy_banana", tmp_path / "heavy_banana")


@pytest.fixture
def depth_ramp(tmp_path):
    """Colour and depth, each as video and as embedded images; no provenance."""
    return copy_dataset(FIXTURES / "depth_ramp", tmp_path / "depth_ramp")

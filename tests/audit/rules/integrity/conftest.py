import pytest

from support import copy_dataset
from support.damage import shrunk


@pytest.fixture(scope="session")
def _small_original(tmp_path_factory):
    return shrunk("l11_banana_dr", tmp_path_factory.mktemp("small") / "l11")


@pytest.fixture
def small(_small_original, tmp_path):
    """The course lab's dataset with small frames: episodes 0 and 1 in one group, 2 and 3 in another."""
    return copy_dataset(_small_original, tmp_path / "small")

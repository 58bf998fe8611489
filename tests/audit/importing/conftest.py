"""A copy of each pipeline's recording, for a test to change."""

import shutil
from functools import cache

import pytest

from support.pipelines import PIPELINES


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    @cache
    def make(name):
        folder = tmp_path_factory.mktemp(name)
        return folder, PIPELINES[name](folder / "source")[0].relative_to(folder)

    return make


@pytest.fixture
def source_of(originals, tmp_path):
    def copy(name):
        folder, source = originals(name)
        return shutil.copytree(folder, tmp_path / name) / source

    return copy

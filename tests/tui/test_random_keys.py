"""The app survives any keys, clicks and sizes, on damaged datasets too. An exception in it fails the test."""

import random

import pytest

from dr_audit.audit.foundation.errors import AuditError
from support import SAMPLES, copy_dataset
from support.tui import opened, screen_text, settle
from support.vandal import seeds, vandalized

KEYS = [
    *"1234567" * 2,
    *"jkhlgGnNsSczZxxefvtpmMaAuyorbw,.<>/?' ",
    *["enter", "escape"] * 6,
    "tab",
    "pagedown",
    "ctrl+t",
]
SIZES = [(80, 24), (120, 40), (200, 60), (40, 12), (10, 4), (100, 20)]


async def maul(root, seed, steps):
    rng = random.Random(seed)
    async with opened(root, rng.choice(SIZES)) as pilot:
        for _ in range(steps):
            width, height = pilot.app.size
            if (chance := rng.random()) < 0.05:
                await pilot.resize_terminal(*rng.choice(SIZES))
            elif chance < 0.15:
                await pilot.click(offset=(rng.randrange(width), rng.randrange(height - 1)))
            else:
                await pilot.press(rng.choice(KEYS))
        await pilot.resize_terminal(120, 40)
        await settle(pilot)
        assert pilot.app.is_running and root.name in screen_text(pilot)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Random keys may save a split."""
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("seed", seeds(8))
async def test_on_a_damaged_dataset(tmp_path, seed):
    print(vandalized(tmp_path / "damaged", seed)[1].what)
    try:
        await maul(tmp_path / "damaged", seed, 40)
    except AuditError as error:
        assert "meta/" in str(error) or "version" in str(error)  # refused before the app starts


@pytest.mark.parametrize("seed", seeds(2))
async def test_on_the_demo(tmp_path, seed):
    await maul(copy_dataset(SAMPLES / "demo", tmp_path / "demo"), seed, 100)

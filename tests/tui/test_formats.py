import pytest

from support import FIXTURES
from support.tui import opened, press, screen_text


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("l11_lance", "LeRobot Lance v3.0"),
        ("pusht.h5", "stable-worldmodel HDF5"),
        ("pusht.lance", "stable-worldmodel Lance"),
    ],
)
async def test_every_view_opens_in_each_storage_format(name, title):
    async with opened(FIXTURES / "storage" / name, (160, 40)) as pilot:
        text = screen_text(pilot)
        assert title in text and "PASS" in text
        assert len(set(text) & set("▂▃▄▅▆")) > 2  # a picture is drawn
        for key in "234567":
            await press(pilot, key)
        assert pilot.app.is_running and not pilot.app._notifications

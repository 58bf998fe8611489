from support.tabletop import tabletop
from support.tui import opened, press, screen_text


async def test_a_finding_shows_its_frames(tmp_path):
    async with opened(tabletop(tmp_path, [4], lambda frames: frames[:, ::-1])) as pilot:
        await press(pilot, "2")
        text = screen_text(pilot)
        assert "Look at these" in text and "episode 4, frame 15" in text and "▄" in text
        await press(pilot, "end")
        assert "Look at these" not in screen_text(pilot)

"""How the views look. The dataset has no cameras, since decoders differ by a level from one CPU to another.

After a deliberate change: `python3 dev.py test tests/tui/test_snapshots.py --snapshot-update`
"""

import pytest

from support.draws import course_dataset
from support.tui import app_for, press, settle


@pytest.mark.parametrize(
    ("keys", "size"),
    [("j", (80, 24)), ("3", (120, 40)), ("5", (120, 40))],
    ids=["attempts", "physics", "splits"],
)
def test_a_view(snap_compare, tmp_path, keys, size):
    async def go(pilot):
        await settle(pilot)
        await press(pilot, *keys)

    app = app_for(course_dataset(tmp_path / "course"), eval="1,5")
    assert snap_compare(app, terminal_size=size, run_before=go)

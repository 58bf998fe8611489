"""Driving the app in tests. Nothing here sleeps for a fixed time: it waits for the workers."""

from contextlib import asynccontextmanager

from dr_audit.audit.analyses.splits import SplitOptions
from dr_audit.audit.api.dataset import AuditedDataset
from dr_audit.tui.app import InspectApp
from dr_audit.tui.launch import Start


def app_for(root, **split_options):
    data = AuditedDataset(root, SplitOptions(**split_options), config=False)
    return InspectApp(Start(data, data.read()))


@asynccontextmanager
async def opened(root, size=(120, 40), *, settled=True, **split_options):
    async with app_for(root, **split_options).run_test(size=size, notifications=True) as pilot:
        if settled:
            await settle(pilot)
        yield pilot


async def settle(pilot):
    """Until no worker runs, and none is started by what the last one reported."""
    quiet = 0
    while quiet < 3:
        await pilot.pause(0)
        quiet = 0 if pilot.app.workers else quiet + 1
        await pilot.app.workers.wait_for_complete()


async def press(pilot, *keys):
    await pilot.press(*keys)
    await settle(pilot)


def screen_text(pilot):
    return "\n".join(strip.text.rstrip() for strip in pilot.app.screen._compositor.render_strips())

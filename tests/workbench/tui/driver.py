"""Using the app from a test, a benchmark or a script, by keys alone."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual import events

_PATIENCE_SECONDS = 600


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def workspace(self):
        return self.app.screen_stack[1]

    @property
    def session(self):
        return self.workspace.session

    @property
    def messages(self):
        return "\n".join(f"{toast.title} {toast.message}" for toast in self.app._notifications)

    @property
    def text(self):
        """What the terminal shows."""
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, f"waited in vain; the screen shows\n{self.text}"
            await asyncio.sleep(0.005)

    async def settle(self):
        """Wait for the background, and for whatever its results start."""
        while True:
            await self.until(lambda: not self.app.jobs.is_busy())
            await self.pilot.pause(0.005)
            await self.pilot.pause(0.005)
            if not self.app.jobs.is_busy() and self.app.screen.is_mounted:
                for line in self.app.screen.query("StatusLine"):
                    line.look()
                return

    async def tap(self, *keys):
        """Keys, without waiting for the work that they start."""
        for key in keys:
            character = key if len(key) == 1 else {"space": " "}.get(key)
            names = {
                "/": "slash",
                "?": "question_mark",
                "]": "right_square_bracket",
                "[": "left_square_bracket",
            }
            self.app.post_message(events.Key(names.get(key, key), character))
            await self.pilot.pause(0.005)

    async def press(self, *keys):
        for key in keys:
            await self.tap(key)
            await self.settle()

    async def paste(self, text):
        """Replace what the focused line holds."""
        await self.tap("end", "ctrl+u")
        self.app.post_message(events.Paste(text))
        await self.pilot.pause(0.005)

    async def enter(self, text):
        await self.paste(text)
        await self.press("enter")


@asynccontextmanager
async def running(app, size=(80, 24), *, settled=True, **options):
    async with app.run_test(size=size, **options) as pilot:
        driver = Driver(pilot)
        await pilot.pause(0.01)
        if settled:
            await driver.settle()
        yield driver
    assert app.jobs.wait(_PATIENCE_SECONDS)

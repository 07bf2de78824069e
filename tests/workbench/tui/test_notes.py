import asyncio

import pytest

from audits.models.fallbacks import FallbackWarning, note_once
from tests.workbench.tui.driver import running


async def test_a_fallback_in_any_thread_is_a_notice_while_the_app_runs(new_app, recwarn):
    async with running(new_app(None, data=None)) as user:
        await asyncio.to_thread(note_once, "the card is full")
        await user.until(lambda: "the card is full" in user.messages)
    assert not [warning for warning in recwarn if warning.category is FallbackWarning]
    with pytest.warns(FallbackWarning):
        note_once("after the app")

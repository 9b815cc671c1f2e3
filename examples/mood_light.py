"""A light that shows the colour of the latest emotion and fades back to neutral, with the asyncio client.

It prints each colour. Make `set_light` call your lamp instead.
"""

import asyncio
import sys

from moodprint.events import Burst, Turn
from moodprint_clients.client import Client
from moodprint_clients.looks import EMOTION_COLOURS, evident

FADE_SECONDS = float(sys.argv[1]) if len(sys.argv) > 1 else 8.0
STEP_COUNT = 20
NEUTRAL_COLOUR = "#ffffff"


def set_light(colour: str) -> None:
    print(colour, flush=True)


def blend_colours(start: str, end: str, fraction: float) -> str:
    channels = zip(bytes.fromhex(start[1:]), bytes.fromhex(end[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * fraction) for a, b in channels).hex()


async def fade_to_neutral(colour: str) -> None:
    for step in range(STEP_COUNT + 1):
        set_light(blend_colours(colour, NEUTRAL_COLOUR, step / STEP_COUNT))
        await asyncio.sleep(FADE_SECONDS / STEP_COUNT)


async def main() -> None:
    set_light(NEUTRAL_COLOUR)
    fade_task = None
    async for message in Client(partials=False):
        if isinstance(message, Turn | Burst) and (label := evident(message.emotion)):
            if fade_task:
                fade_task.cancel()
            fade_task = asyncio.create_task(fade_to_neutral(EMOTION_COLOURS[label].on_dark))


asyncio.run(main())

"""Print each turn, with the blocking client. It waits for the daemon and reconnects after a restart."""

from moodprint.events import Speaker, Turn
from moodprint_clients.client import Client, Gap
from moodprint_clients.text import safe

names = {}
for message in Client(partials=False):
    match message:
        case Speaker(speaker=speaker, name=name):
            names[speaker] = name
        case Turn(speaker=speaker, text=text, emotion=emotion):
            print(safe(f"{names[speaker]} sounds {emotion.label}: {text}"), flush=True)
        case Gap(missed=missed):
            print(f"missed {len(missed)} events", flush=True)

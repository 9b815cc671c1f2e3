"""Assigning `session`, `seq` and `time` to events."""

import secrets
import time

from moodprint.events import Event, Footprint, Revision, Turn

MAX_MAPPED_TURNS = 65_536  # more than re-clustering can revise, or a footprint can refer to


class Stamper:
    """Stamps one session's events, in publication order.

    An `Analyzer` numbers only its turns, and `influence` and `target` hold those turn numbers. They are
    rewritten here to `seq`, which counts every logged event.
    """

    def __init__(self) -> None:
        self.session = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}"
        self.seq = 0
        self._seq_by_turn_number: dict[int, int] = {}

    def __call__(self, event: Event) -> Event:
        self.seq += event.logged
        seqs = self._seq_by_turn_number
        if isinstance(event, Turn):
            seqs[event.seq] = self.seq
            seqs.pop(event.seq - MAX_MAPPED_TURNS, None)
        if isinstance(event, Footprint):
            event.influence = [seqs[number] for number in event.influence if number in seqs]
        if isinstance(event, Revision | Footprint) and event.target:
            event.target = seqs[event.target]
        event.session, event.seq, event.time = self.session, self.seq, round(time.time(), 3)
        return event

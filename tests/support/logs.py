"""Session logs with known contents, for tests and benchmarks of the code that reads them."""

import random

from moodprint.emotion.labels import BURST_EMOTIONS, EMOTIONS, build_emotion
from moodprint.events import Burst, Footprint, Prosody, SessionEnd, SessionStart, Speaker, Turn, encode
from moodprint.sessions.session_log import get_log_path
from moodprint.stamp import Stamper

FILLER_WORDS = "so we had to see if it was all in the way that you and I do it on a day like this one"
TOPICS = ["garden tomatoes compost", "budget invoice quarter", "holiday ferry island", "guitar chorus studio"]


def make_emotion(label, labels=EMOTIONS):
    weights = [8.0 if other == label else 0.3 for other in labels]
    return build_emotion(weights, 0.6 * (label != "neutral"), labels)


class SessionBuilder:
    """Builds a session event by event. A footprint is the speaker's last emotion within six turns."""

    def __init__(self, source="talk.wav", start_time=None):
        self.events, self.clock = [], 0.0
        self._stamper, self._turns_by_speaker = Stamper(), {}
        self._start_time = start_time
        self.add_event(SessionStart(source=source))

    @property
    def id(self):
        return self._stamper.session

    def add_event(self, event):
        self.events.append(self._stamper(event))
        if self._start_time is not None:
            event.time = self._start_time + self.clock
        return self

    def add_speaker(self, speaker, name, merged_into=None):
        self._turns_by_speaker.setdefault(speaker, [])
        return self.add_event(Speaker(speaker=speaker, name=name, merged_into=merged_into))

    def add_turn(self, speaker, text, label="neutral", seconds=None, start=None, **fields):
        if speaker not in self._turns_by_speaker:
            self.add_speaker(speaker, f"Speaker {speaker[1:]}")
        start = self.clock + 0.4 if start is None else start
        end = start + (seconds or 0.3 + 0.35 * len(text.split()))
        emotion, turn_number = make_emotion(label), len(self.events)
        defaults = {"channel": 0, "language": "en", "emotion": emotion, "voice": emotion, "words": emotion}
        self.add_event(
            Turn(
                seq=turn_number,
                start=round(start, 3),
                end=round(end, 3),
                speaker=speaker,
                text=text,
                **defaults | fields,
            )
        )
        self.clock = max(self.clock, end)
        self._turns_by_speaker[speaker].append((label, turn_number))
        emotional_turns = [turn for turn in self._turns_by_speaker[speaker][-6:] if turn[0] != "neutral"]
        footprint_label, influential_turn = (
            emotional_turns[-1] if emotional_turns else ("neutral", turn_number)
        )
        return self.add_event(Footprint(speaker, make_emotion(footprint_label), [influential_turn]))

    def add_burst(self, speaker, kind="laugh", label="happy"):
        start, self.clock = self.clock + 0.2, self.clock + 1.0
        emotion = make_emotion(label, BURST_EMOTIONS)
        return self.add_event(Burst(0, start, self.clock, speaker, kind, emotion))

    def end_session(self):
        return self.add_event(SessionEnd(reason="stopped", duration=round(self.clock + 1, 3)))

    def save_log(self, path=None):
        """Write to `path`, by default in the user's sessions directory, and return the path."""
        path = path or get_log_path(self.id)
        path.write_bytes(b"".join(encode(event) + b"\n" for event in self.events))
        return path


def build_long_session(minutes, seed=0, speaker_count=3, **options):
    """Return a finished session of random turns, whose topic and emotion change every few minutes."""
    rng, builder = random.Random(seed), SessionBuilder(**options)
    next_change_seconds = 0
    while builder.clock < 60 * minutes:
        if builder.clock >= next_change_seconds:
            dominant_label = rng.choice(["neutral", "neutral", "happy", *EMOTIONS])
            topic_words = rng.choice(TOPICS).split()
            next_change_seconds += rng.uniform(200, 700)
        speaker = f"s{rng.choices(range(1, speaker_count + 1), range(speaker_count, 0, -1))[0]}"
        words = rng.choices(FILLER_WORDS.split() + topic_words, k=rng.randint(2, 20))
        label = (
            dominant_label if rng.random() < 0.45 else rng.choices(EMOTIONS, [60, 3, 1, 1, 0.2, 0.2, 1])[0]
        )
        builder.add_turn(
            speaker,
            " ".join(words).capitalize() + rng.choice("..?"),
            label,
            word_starts=[round(builder.clock + 0.5 + 0.35 * index, 3) for index in range(len(words))],
            word_confidences=[round(1 - rng.random() ** 12, 2) for _ in words],
            prosody=Prosody(round(rng.gauss(0, 3), 1), round(rng.gauss(0, 2), 1), 160.0),
        )
        if rng.random() < 0.04:
            builder.add_burst(
                speaker, *(("laugh", "happy") if dominant_label == "happy" else ("sigh", "sad"))
            )
    return builder.end_session()

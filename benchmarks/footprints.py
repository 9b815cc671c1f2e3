"""CPU time of text emotion and footprints, live and when a session is rescored."""

import time
from collections.abc import Callable
from functools import partial

from moodprint.footprints.conversation_models import ConversationModels
from moodprint.footprints.rescoring import SessionRescorer
from moodprint.settings import Settings
from tests.support.conversation import build_neutral_lines, run_conversation

TURNS_PER_HOUR = 900


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def main() -> None:
    lines = [  # distinct texts, since the rescorer caches by text
        (speaker, voice, f"{text} That is number {index}.")
        for index, (speaker, voice, text) in enumerate(build_neutral_lines(TURNS_PER_HOUR, "abc"))
    ]
    for name, labels in (("default", {}), ("one added label", {"relieved": "glad that a worry is over"})):
        settings = Settings(labels=labels)
        models = ConversationModels(settings)
        turns = run_conversation(models, lines)[::2]
        print(f"{name}: CPU-seconds for {TURNS_PER_HOUR} turns")
        for operation, function in {
            "load": partial(ConversationModels, settings),
            "live": partial(run_conversation, models, lines),
            "bidirectional": partial(SessionRescorer(settings).rescore_entries, turns, bidirectional=True),
            "footprints only": partial(SessionRescorer(settings).compute_footprints, turns),
        }.items():
            print(f"  {operation:<16} {measure_cpu_seconds(function):6.2f}")


if __name__ == "__main__":
    main()

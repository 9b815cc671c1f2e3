import numpy as np
import pytest

from moodprint_training.data import corpora
from moodprint_training.footprints import dialogues
from moodprint_training.footprints.caption_simulation import simulate_asr_errors
from moodprint_training.footprints.dialogues import BURST_WEIGHT, derive_footprints


def test_reference_footprint_is_the_dominant_recent_emotion():
    assert derive_footprints([0] * 6, [0, 3, 0, 0, 0, 0]) == [0, 3, 3, 3, 0, 0]
    assert derive_footprints([0] * 5, [3, 3, 3, 1, 1]) == [3, 3, 3, 3, 1]
    assert derive_footprints([0, 1, 0, 1], [3, 0, 1, 0]) == [3, 0, 1, 0]
    assert derive_footprints([0, 0], [1, 1], [BURST_WEIGHT] * 2) == [0, 1]


def test_asr_error_simulation_is_seeded_and_keeps_most_words():
    texts = ["we should really take the early train to the coast tomorrow!"] * 200
    captions = simulate_asr_errors(texts, 0)
    assert captions == simulate_asr_errors(texts, 0) != simulate_asr_errors(texts, 1)
    assert (
        0.9
        < np.mean([word in caption.split() for caption in captions for word in texts[0].split()[:-1]])
        < 0.99
    )


@pytest.mark.parametrize(
    ("name", "dialogue_count", "turn_count"), [("dailydialog", 1000, 7740), ("meld", 280, 2610)]
)
def test_test_splits_have_their_published_sizes(data, name, dialogue_count, turn_count):
    corpus = dialogues.load_dialogues(data, "test", [name])[name]
    assert (len(corpus), sum(map(len, corpus))) == (dialogue_count, turn_count)


def test_meld_training_text_excludes_the_audio_test_split(data):
    training_texts = set(dialogues.collect_texts(list(dialogues.read_meld(data, "train"))))

    def compute_overlap(split):
        turns = [
            turn
            for r in corpora.load_corpus(data, "meld_audio", split)[:60]
            for turn in corpora.load_turns(r)
        ]
        return np.mean([t.columns["text"] in training_texts for t in turns if len(t.columns["text"]) > 40])

    assert compute_overlap("test") == 0
    assert compute_overlap("train") > 0.5

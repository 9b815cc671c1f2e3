"""Fitting the word confidences to the recognisers' errors."""

from pathlib import Path
from typing import Literal

import numpy as np
from sklearn.linear_model import LogisticRegression

from moodprint import Settings
from moodprint.asr.confidence import extract_features
from moodprint.asr.protocol import Word
from moodprint.asr.transcriber import Transcriber
from moodprint.audio.constants import SPEECH
from moodprint.encoders.encoded_audio import pool_frames
from moodprint.pipeline.model_bundle import ModelBundle
from moodprint_training.asr.dataset import load_transcribed
from moodprint_training.asr.scoring import label_words
from moodprint_training.data.augmentation import Augmenter
from moodprint_training.data.feature_cache import track_progress
from moodprint_training.data.segment_encoding import encode_consecutive, find_segments

RECORDING_COUNT = 24
AUGMENTATION_PERIOD = 3


def fit_confidence_weights(
    data_directory: Path, caption_model: Literal["parakeet", "base"], seed: int
) -> list[float]:
    """Use calls of the training split, of which every third passes through a random channel."""
    rng, augmenter = np.random.default_rng(seed), Augmenter(data_directory)
    settings = Settings(caption_model=caption_model, language="en")
    get_encoder = ModelBundle(settings).get_encoder
    transcriber = Transcriber(settings, get_encoder)
    recognizer = transcriber.parakeet or transcriber.whisper
    examples = load_transcribed(data_directory, "harper_valley", "train")[-RECORDING_COUNT:]
    rows = []
    for index, example in enumerate(track_progress(examples, caption_model)):
        audio = example.recording.load_audio()
        segments = find_segments(audio if index % AUGMENTATION_PERIOD else augmenter(audio, rng))
        encodings = encode_consecutive(
            get_encoder(transcriber.encoder_id), [segment.audio for segment in segments]
        )
        words: list[Word] = []
        for segment, encoded in zip(segments, encodings, strict=True):
            speech_probabilities = pool_frames(segment.vad_probabilities, 2)[:, SPEECH]
            words += recognizer.transcribe_audio(encoded, "en", speech_probabilities).words
        for word, label in zip(
            words, label_words(example.reference, [word.text for word in words]), strict=True
        ):
            if label is not None:
                rows.append((extract_features(word.token_log_probabilities), label))
    model = LogisticRegression(fit_intercept=False, alpha=0.1).fit(*zip(*rows, strict=True))
    return model.coef_[0].round(3).tolist()

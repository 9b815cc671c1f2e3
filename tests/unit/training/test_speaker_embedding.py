import numpy as np
import pytest
import torch

from moodprint.diarization.embedding import MelEmbeddingExtractor
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint_training.data.scenes import ReferenceTurn
from moodprint_training.speaker_embedding.batch_sampler import SPEEDS, TrainingSpeaker, compute_mel_power
from moodprint_training.speaker_embedding.classifier_fitting import fit_classifier
from moodprint_training.speaker_embedding.metrics import crop_to_scored_time, score_diarization
from moodprint_training.speaker_embedding.model import export_network
from moodprint_training.speaker_embedding.train import Trainer, TrainingConfig


def test_der_components_exclude_collars():
    reference = [ReferenceTurn(0, 5.5, "a"), ReferenceTurn(10, 15.5, "b")]
    hypothesis = [
        ReferenceTurn(0, 4.25, "x"),
        ReferenceTurn(7, 7.5, "x"),
        ReferenceTurn(10, 12.25, "x"),
        ReferenceTurn(12.25, 15.5, "y"),
    ]
    assert score_diarization([(reference, hypothesis)]) == pytest.approx((35, 10, 5, 20, 100))


def test_scored_time_excludes_overlap():
    cropped = crop_to_scored_time([ReferenceTurn(0, 4, "a"), ReferenceTurn(3, 6, "b")])
    assert cropped == [ReferenceTurn(0.25, 2.75, "a"), ReferenceTurn(4.25, 5.75, "b")]


def test_fitted_classifier_applies_to_unstandardised_features():
    features = np.random.default_rng(0).normal([100, -5], [30, 0.01], (4000, 2))
    labels = (features[:, 0] - 100) / 30 > (features[:, 1] + 5) / 0.01
    classifier = fit_classifier(features, labels, np.ones(len(labels)), 0.01, 0)
    assert np.mean((classifier.compute_log_odds(features) > 0) == labels) > 0.98


def test_training_is_seeded_and_the_export_matches_the_network(tmp_path):
    clips = np.random.default_rng(0).standard_normal((5, 160_000), np.float32)
    speakers = [
        TrainingSpeaker("corpus", [compute_mel_power(clip[:40_000], s) for s in SPEEDS], 1.0)
        for clip in clips[:4]
    ]
    first, second = (
        Trainer(speakers, compute_mel_power(clips[4]), TrainingConfig(2, 1), 0).fit_network(print)
        for _ in range(2)
    )
    assert torch.equal(first.projection.weight, second.projection.weight)
    export_network(first, tmp_path / "network.onnx")
    frames = MelEmbeddingExtractor(tmp_path / "network.onnx").extract_frames(EncodedAudio(clips[0]))
    _, weights = first(compute_mel_power(clips[0]).float().log10())
    assert frames.pool(0, 10).seconds == pytest.approx(weights.sum().item() * 0.04, rel=0.02)

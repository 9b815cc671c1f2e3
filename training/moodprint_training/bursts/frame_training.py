"""Training the classifier that labels each 80 ms of a segment as speech, a burst or other sound."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from moodprint.audio.constants import VAD_FRAME_SECONDS
from moodprint_training.bursts.examples import EMOTION_BY_CLASS, ExampleFactory
from moodprint_training.data import corpora, segment_encoding
from moodprint_training.data.corpora import Recording
from moodprint_training.data.feature_cache import Arrays, track_progress
from moodprint_training.export import export_onnx
from moodprint_training.tua import pool
from moodprint_training.tua.model import Standardizer
from moodprint_training.vad import sounds

HIDDEN_SIZE = 96
BATCH_SIZE = 32
EPOCH_COUNT = 8
MAX_REPLY_SECONDS = 0.95
PAUSE_MARGIN_FRAMES, MIN_PAUSE_FRAMES = 4, 15
PAUSE_COPY_COUNT = 8  # of each pause in which the VAD detects a voice
REPLY_COPY_COUNT, HARD_NEGATIVE_COPY_COUNT, CLEAN_HARD_NEGATIVE_COPY_COUNT = 3, 12, 10


class FrameNetwork(nn.Module):
    def __init__(self, sample_frames: Tensor) -> None:
        super().__init__()
        self.standardizer = Standardizer(sample_frames)
        self.projection = nn.Sequential(nn.Linear(sample_frames.shape[1], HIDDEN_SIZE), nn.ReLU())
        self.convolutions = nn.ModuleList(
            nn.Conv1d(HIDDEN_SIZE, HIDDEN_SIZE, 3, padding=dilation, dilation=dilation) for dilation in (1, 3)
        )
        self.global_context = nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE)
        self.classifier = nn.Sequential(nn.Dropout(0.2), nn.Linear(HIDDEN_SIZE, 3))

    def compute_logits(self, frames: Tensor, mask: Tensor) -> Tensor:
        """[batch, frames, channels] -> [batch, frames, 3]. `mask` [batch, frames, 1] is 0 on padding."""
        x = self.projection(self.standardizer(frames, 0.25 * self.training)) * mask
        x = x + self.global_context(x.sum(1, keepdim=True) / mask.sum(1, keepdim=True)).relu()
        for convolution in self.convolutions:
            x = x + convolution((x * mask).transpose(1, 2)).transpose(1, 2).relu()
        return self.classifier(x)

    def forward(self, frames: Tensor) -> Tensor:
        return self.compute_logits(frames, torch.ones_like(frames[..., :1])).softmax(-1)


def fit_network(examples: Sequence[Arrays], seed: int) -> FrameNetwork:
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    network = FrameNetwork(torch.from_numpy(np.concatenate([e["frames"] for e in examples[::10]])).float())
    lengths = np.array([len(example["labels"]) for example in examples])
    batches = []
    for _ in range(EPOCH_COUNT):  # bucketed by length, to reduce padding
        order = np.argsort(lengths * rng.uniform(0.75, 1.25, len(lengths)))
        batches += [
            order[start : start + BATCH_SIZE] for start in rng.permutation(range(0, len(order), BATCH_SIZE))
        ]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=len(batches), pct_start=0.1)
    for batch in track_progress(batches, "Training the frame classifier"):
        frames = [torch.from_numpy(examples[index]["frames"]) for index in batch]
        labels = [torch.from_numpy(examples[index]["labels"]).long() for index in batch]
        mask = pad_sequence([torch.ones(len(row), 1) for row in labels], True)
        logits = network.compute_logits(pad_sequence(frames, True).float(), mask).transpose(1, 2)
        targets = pad_sequence(labels, True, sounds.UNKNOWN)
        loss = functional.cross_entropy(logits, targets, ignore_index=sounds.UNKNOWN, label_smoothing=0.01)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        scheduler.step()
    return network.eval()


def select_call_pauses(data_directory: Path) -> list[Recording]:
    """Return the parts of the training calls in which neither the reference nor Silero VAD has speech."""
    calls, pauses = corpora.load_corpus(data_directory, "harper_valley", "train"), []
    for call, is_speech in zip(calls, sounds.compute_silero_masks(calls), strict=True):
        for turn in corpora.load_turns(call):
            if turn.columns["text"].strip() != "[noise]":
                is_speech[
                    round(turn.start / VAD_FRAME_SECONDS) : round((turn.end or 0) / VAD_FRAME_SECONDS)
                ] = True
        is_pause = ~ndimage.binary_dilation(is_speech, iterations=PAUSE_MARGIN_FRAMES)
        pauses += [
            replace(call, start=frames.start * VAD_FRAME_SECONDS, end=frames.stop * VAD_FRAME_SECONDS)
            for (frames,) in ndimage.find_objects(ndimage.label(is_pause)[0])
            if frames.stop - frames.start >= MIN_PAUSE_FRAMES
        ]
    return pauses


def load_training_examples(data_directory: Path, encoder_id: str) -> list[Arrays]:
    factory, rng = ExampleFactory(data_directory, encoder_id), np.random.default_rng(0)
    emogator = [
        r for r in corpora.load_corpus(data_directory, "emogator", "train") if r.label in EMOTION_BY_CLASS
    ]
    bursts, typed_bursts = (
        sounds.sample_recordings(emogator, 1400, rng),
        sounds.select_typed_bursts(data_directory),
    )
    speech = sounds.sample_recordings(sounds.select_speech(data_directory), 1300, rng)
    turns = [
        r for r in pool.load_pool(data_directory, ["conversations", "harper_valley"]) if r.split == "train"
    ]
    replies = [turn for turn in turns if (turn.end or 0) - turn.start < MAX_REPLY_SECONDS]
    noises = sounds.select_noises(data_directory)
    false_alarms = [r for r in noises if segment_encoding.find_segments(r.load_audio())]
    pauses = select_call_pauses(data_directory)
    detected_pauses = [r for r in pauses if segment_encoding.find_segments(r.load_audio())]
    plan = [
        (factory.render_clip, bursts[:700], 0),
        (factory.render_clip, bursts[700:], 1),
        (factory.render_clip, typed_bursts[::2], 0),
        (factory.render_clip, typed_bursts, 1),
        (factory.render_clip, speech[:300], 0),
        (factory.render_clip, speech[300:500] + turns[::3], 1),
        (factory.render_speech_with_burst, speech[500:800], 1),
        (factory.render_word, speech[800:1000] + replies, 0),
        (factory.render_word, speech[1000:] + turns, 1),
        *((factory.render_word, replies, 2 + index) for index in range(REPLY_COPY_COUNT)),
        (factory.render_hard_negative, pauses[::2] + detected_pauses * 2, 0),
        (factory.render_hard_negative, pauses[1::2], 1),
        *((factory.render_hard_negative, detected_pauses, 2 + index) for index in range(PAUSE_COPY_COUNT)),
        (factory.render_noise, speech[:500], 1),
        (factory.render_hard_negative, noises + false_alarms * CLEAN_HARD_NEGATIVE_COPY_COUNT, 0),
        (factory.render_hard_negative, noises, 1),
        *(
            (factory.render_hard_negative, false_alarms, 2 + index)
            for index in range(HARD_NEGATIVE_COPY_COUNT)
        ),
    ]
    return [example for entry in plan for example in factory.load_examples(*entry)]


def train_frame_classifier(data_directory: Path, encoder_id: str, path: Path, seed: int) -> None:
    network = fit_network(load_training_examples(data_directory, encoder_id), seed)
    export_onnx(
        network,
        (torch.zeros(1, 8, len(network.standardizer.mean)),),
        path,
        inputs=["cells"],
        outputs=["probabilities"],
        dynamic={"cells": {1: "frames"}, "probabilities": {1: "frames"}},
        metadata={"encoder_id": encoder_id},
        use_float16=bool,
    )

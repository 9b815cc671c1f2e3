"""Training and exporting the VAD network."""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from moodprint.audio.constants import OTHER
from moodprint_training.data.feature_cache import track_progress
from moodprint_training.export import export_onnx
from moodprint_training.vad.dataset import Tracks, build_tracks, sample_batch
from moodprint_training.vad.model import HIDDEN_DIM, VadNetwork
from moodprint_training.vad.sounds import UNKNOWN


def train_vad(data: Path, output_path: Path, seed: int, batch_count: int) -> None:
    fit_network(build_tracks(data, np.random.default_rng(seed)), output_path, seed, batch_count)


def fit_network(tracks: Tracks, output_path: Path, seed: int, batch_count: int) -> None:
    torch.manual_seed(seed)
    network = VadNetwork()
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=batch_count, pct_start=0.1)
    for _ in track_progress(range(batch_count), "Training the VAD"):
        mel, labels = sample_batch(tracks)
        logits = network.compute_logits(mel)[0].transpose(1, 2)
        # Detection has the larger weight, because the frame classifier separates speech and bursts again.
        binary_logits = torch.stack([logits[:, OTHER], logits[:, 1:].logsumexp(1)], 1)
        loss = functional.cross_entropy(binary_logits, labels.clamp(max=1), ignore_index=UNKNOWN)
        loss += 0.4 * functional.cross_entropy(logits, labels, ignore_index=UNKNOWN)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
    export_onnx(
        network,
        (mel[:1], torch.zeros(1, 1, HIDDEN_DIM)),
        output_path,
        inputs=["mel", "state"],
        outputs=["probabilities", "next_state"],
        dynamic={"mel": {1: "mel_frames"}, "probabilities": {1: "frames"}},
    )

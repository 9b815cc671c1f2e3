"""From a data directory to a trainer on the corpora's training splits."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from moodprint_training.data.augmentation import Augmenter
from moodprint_training.tua import pool
from moodprint_training.tua.dataset import load_dataset
from moodprint_training.tua.sampler import TrainingConfig
from moodprint_training.tua.trainer import Trainer


def create_trainer(
    data_directory: Path,
    encoder_id: str,
    config: TrainingConfig,
    corpus_names: Sequence[str] = pool.ALL_CORPORA,
) -> Trainer:
    recordings = [r for r in pool.load_pool(data_directory, corpus_names) if r.split != "test"]
    dataset = load_dataset(recordings, encoder_id, Augmenter(data_directory))
    return Trainer(dataset, np.ones(len(dataset.recordings), bool), config)

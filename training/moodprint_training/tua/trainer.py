"""The TUA recipe: a supernet trained by anchor-based gradual down-sizing, then architecture selection."""

import copy
import random
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from moodprint.emotion.labels import EMOTIONS
from moodprint.emotion.speech import LabelSpace
from moodprint.errors import MoodprintError
from moodprint_training.data import corpora, feature_cache
from moodprint_training.evaluation import metrics
from moodprint_training.precision import enable_autocast
from moodprint_training.tua import pool
from moodprint_training.tua.dataset import Batch, Dataset
from moodprint_training.tua.model import ExportModel, SpeechEmotionNetwork, blend_paths, save_model
from moodprint_training.tua.sampler import BatchSampler, LabelledBatch, TrainingConfig
from moodprint_training.tua.supernet import ANCHORS, SEARCH_SPACE, Architecture

# Each stage's number of steps, as a multiple of `TrainingConfig.step_count`.
ANCHOR_SCHEDULE = 0.6
FAST_SCHEDULE = 0.2  # the paper's "fast fine-tuning"
FINAL_SCHEDULE = 3.5
SAMPLES_PER_SUBSPACE = 2  # the paper's n
VALIDATION_BATCH_COUNT = 20
STRENGTH_LOSS_WEIGHT = 4.0


def compute_loss(outputs: Tensor, labelled: LabelledBatch, label_smoothing: float) -> Tensor:
    """Return the cross-entropy of one path's `outputs`, plus the squared error of the known strengths."""
    outputs = outputs.float()
    targets, strengths = labelled.targets[: len(outputs)], labelled.strengths[: len(outputs)]
    error = (outputs[:, -1].sigmoid() - strengths.nan_to_num()) * strengths.isfinite()
    cross_entropy = functional.cross_entropy(outputs[:, :-1], targets, label_smoothing=label_smoothing)
    return cross_entropy + STRENGTH_LOSS_WEIGHT * error.square().mean()


class Trainer:
    """Trains on `selection`. Some speakers are held out for validation until the last stage."""

    def __init__(
        self,
        dataset: Dataset,
        selection: np.ndarray,
        config: TrainingConfig,
        known_labels: Sequence[str] = EMOTIONS,
    ) -> None:
        self.dataset, self.selection, self.config = dataset, selection, config
        self.labels = pool.list_labels(dataset.select_recordings(selection), known_labels)
        units = dataset.list_split_units()
        selected_units = [units[index] for index in np.flatnonzero(selection)]
        validation_units = set(corpora.split_validation(selected_units, seed=config.seed)[1])
        self.is_validation = np.array([unit in validation_units for unit in units])
        if not (selection & ~self.is_validation & ~dataset.is_ordinary).any():
            raise MoodprintError(
                "training needs a corpus with emotion labels and at least two training speakers"
            )
        self._fitting_sampler = self.create_sampler(selection & ~self.is_validation)

    def create_sampler(self, selection: np.ndarray, target_corpus: str | None = None) -> BatchSampler:
        return BatchSampler(self.dataset, selection, self.labels, self.config, target_corpus)

    def _seed_stage(self, *stage_key: int) -> np.random.Generator:
        """Each stage has its own seed, so that its result does not depend on what ran before it."""
        rng = np.random.default_rng([self.config.seed, *stage_key])
        torch.manual_seed(int(rng.integers(2**32)))
        return rng

    def _create_model(self, sampler: BatchSampler) -> SpeechEmotionNetwork:
        batches = (labelled.batch for labelled in sampler.sample_batches(10, self._seed_stage()))
        sample = Batch(*map(torch.cat, zip(*batches, strict=True)))
        model = SpeechEmotionNetwork(sample, len(self.labels), self.config.input_dropout)
        return model.to(sample.pooled.device)

    def _fit_model(
        self,
        model: SpeechEmotionNetwork,
        sampler: BatchSampler,
        schedule: float,
        learning_rate: float,
        sample_architecture: Callable[[], Architecture] | None = None,
    ) -> None:
        """Train the model's architecture and, in each step, one from `sample_architecture`."""
        config = self.config
        step_count = max(3, round(schedule * config.step_count))
        optimizer = torch.optim.AdamW(
            model.train().parameters(), weight_decay=config.weight_decay, fused=True
        )
        batches = sampler.sample_batches(step_count, self._seed_stage(*model.architecture, step_count))
        for step, labelled in enumerate(
            feature_cache.track_progress(batches, str(model.architecture), step_count)
        ):
            progress = (step + 0.5) / step_count
            optimizer.param_groups[0]["lr"] = learning_rate * min(10 * progress, (1 - progress) / 0.9)
            batch = model.standardize_batch(labelled.batch)
            with enable_autocast(batch.pooled.device.type):
                outputs = model(batch)
                if sample_architecture:
                    outputs.append(model.resnet(batch.frames, batch.mask, sample_architecture()))
            optimizer.zero_grad()
            torch.stack(
                [compute_loss(path, labelled, config.label_smoothing) for path in outputs]
            ).sum().backward()
            optimizer.step()

    @cached_property
    def supernet(self) -> SpeechEmotionNetwork:
        """Anchor-based gradual down-sizing: each anchor trains with its neighbours, from large to small."""
        model, rng = self._create_model(self._fitting_sampler), random.Random(self.config.seed)
        for stage, anchor in enumerate(ANCHORS, 1):
            model.architecture = anchor

            def sample_architecture(anchors: tuple[Architecture, ...] = ANCHORS[:stage]) -> Architecture:
                # Earlier anchors' neighbours are sampled too, or their weights would become stale.
                return rng.choice(anchors).sample_neighbour(rng)

            learning_rate = self.config.learning_rate / stage
            self._fit_model(model, self._fitting_sampler, ANCHOR_SCHEDULE, learning_rate, sample_architecture)
        return model

    def fine_tune_supernet(
        self, architecture: Architecture, sampler: BatchSampler, schedule: float = 1
    ) -> SpeechEmotionNetwork:
        model = copy.deepcopy(self.supernet)
        model.architecture = architecture
        self._fit_model(model, sampler, schedule, self.config.learning_rate / 2)
        return model

    def train_from_scratch(self, architecture: Architecture, sampler: BatchSampler) -> SpeechEmotionNetwork:
        model = self._create_model(sampler)
        model.architecture = architecture
        self._fit_model(model, sampler, 1, self.config.learning_rate)
        return model

    @cached_property
    def selected_model(self) -> SpeechEmotionNetwork:
        """Architecture selection (TUA-AS) under `mac_budget`; the winner, after fast fine-tuning.

        The best of a few samples from each subspace of one depth and scale is found with the supernet's
        weights. The better half of those is fine-tuned and compared again.
        """
        supernet, rng = self.supernet, random.Random(self.config.seed)
        sampler = self.create_sampler(self.is_validation)
        batches = list(sampler.sample_batches(VALIDATION_BATCH_COUNT, self._seed_stage(), transplant=False))
        # Fine-tuning does not change the standardiser, so the frames are prepared once.
        frames = [supernet.frames(labelled.batch.frames) for labelled in batches]

        @torch.no_grad()
        def compute_validation_loss(model: SpeechEmotionNetwork, architecture: Architecture) -> float:
            with enable_autocast(frames[0].device.type):
                losses = [
                    compute_loss(model.eval().resnet(inputs, labelled.batch.mask, architecture), labelled, 0)
                    for inputs, labelled in zip(frames, batches, strict=True)
                ]
            return float(sum(losses))

        costs = {a: a.count_macs(supernet.resnet.stem.in_features) for a in SEARCH_SPACE}
        get_subspace = attrgetter("depth", "scale")
        candidates = sorted((a for a in costs if costs[a] <= self.config.mac_budget), key=get_subspace)
        if not candidates:
            raise MoodprintError(f"no network is within the budget; the minimum is {min(costs.values()):.0f}")
        subspace_winners = []
        for _, group in groupby(candidates, get_subspace):
            members = list(group)
            sampled = rng.sample(members, min(SAMPLES_PER_SUBSPACE, len(members)))
            subspace_winners.append(min((compute_validation_loss(supernet, a), a) for a in sampled))
        top_candidates = sorted(subspace_winners)[: -(-len(subspace_winners) // 2)]
        tuned = (self.fine_tune_supernet(a, self._fitting_sampler, FAST_SCHEDULE) for _, a in top_candidates)
        return min(tuned, key=lambda model: compute_validation_loss(model, model.architecture))

    def train_final_model(self) -> SpeechEmotionNetwork:
        """Fine-tune the selected sub-network on all of `selection`, validation speakers included."""
        sampler = self.create_sampler(self.selection)
        return self.fine_tune_supernet(self.selected_model.architecture, sampler, FINAL_SCHEDULE)

    def _iterate_batches(self, selection: np.ndarray) -> Iterator[Batch]:
        indices = torch.from_numpy(np.flatnonzero(selection)).to(self.dataset.pooled.device)
        return map(self.dataset.get_batch, indices.split(8))  # small batches have little padding

    @torch.no_grad()
    def predict_paths(self, model: SpeechEmotionNetwork, selection: np.ndarray) -> Tensor:
        """Return [paths, selected examples, labels + 1]."""
        batches = map(model.eval().standardize_batch, self._iterate_batches(selection))
        return torch.cat([torch.stack(model(batch)) for batch in batches], dim=1).cpu()

    @cached_property
    def temperature(self) -> float:
        """Fitted on the validation speakers' labelled examples, on which `selected_model` was not trained."""
        selection = self.is_validation & ~self.dataset.is_ordinary
        expected = [self.labels.index(label) for label in self.dataset.get_column("label")[selection]]
        logits = blend_paths(self.predict_paths(self.selected_model, selection))[:, :-1]
        return metrics.fit_temperature(logits, expected)

    @property
    def label_space(self) -> LabelSpace:
        counts_as = {label: parent for label, parent in pool.COUNTS_AS.items() if label in self.labels}
        return LabelSpace(self.labels, [0.0] * len(self.labels), counts_as)

    @torch.no_grad()
    def export_model(self, model: SpeechEmotionNetwork, path: Path) -> None:
        fused, dataset = ExportModel(copy.deepcopy(model), self.temperature).eval(), self.dataset
        groups = np.char.add(dataset.get_column("corpus"), dataset.get_column("label"))
        selection = self.selection & dataset.is_clean
        class_means = [
            torch.cat(
                [
                    fused.compute_embedding(*batch)
                    for batch in self._iterate_batches(selection & (groups == group))
                ]
            ).mean(0)
            for group in np.unique(groups[selection])
        ]
        save_model(fused.cpu(), self.label_space, torch.stack(class_means).cpu(), dataset.encoder_id, path)

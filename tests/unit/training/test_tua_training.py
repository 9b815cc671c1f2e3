import random
from pathlib import Path

import numpy as np
import pytest
import torch

from moodprint.emotion.labels import EMOTIONS
from moodprint.emotion.speech import SpeechEmotionClassifier
from moodprint_training.data import corpora
from moodprint_training.data.corpora import Recording
from moodprint_training.tua import extraction, held_out, onnx_editing, pool, sampler, study, supernet
from moodprint_training.tua.dataset import Dataset
from moodprint_training.tua.model import blend_paths
from moodprint_training.tua.trainer import Trainer

LABELS = ("neutral", "happy", "sad", "calm")
CONFIG = sampler.TrainingConfig(
    step_count=40, batch_size=48, resnet_batch_size=24, max_frame_count=8, learning_rate=2e-2, mac_budget=3e5
)
MINIMAL_CONFIG = sampler.TrainingConfig(step_count=3, batch_size=4, max_frame_count=8, mac_budget=6e4)
FEATURE_COUNT = 12


@pytest.fixture(scope="module")
def dataset():
    """Class mean plus speaker offset plus noise. The last feature identifies the ordinary corpus."""
    rng = np.random.default_rng(0)
    class_means = dict(zip(LABELS, 3 * np.eye(4, FEATURE_COUNT), strict=True))
    recordings, rows = [], []
    for corpus in ("ravdess", "other", "talk"):
        for speaker in range(6):
            offset = rng.normal(0, 0.3, FEATURE_COUNT) + 8 * (corpus == "talk") * np.eye(FEATURE_COUNT)[-1]
            for index, label in enumerate(2 * (["neutral"] * 4 if corpus == "talk" else LABELS)):
                columns = {"ordinary": "yes"} if corpus == "talk" else {"fold": str(speaker + 1)}
                path = Path(f"{corpus}-{speaker}-{index}")
                recordings.append(Recording(path, corpus, f"{corpus}/{speaker}", label, columns=columns))
                rows.append(class_means[label] + offset + rng.normal(0, 0.2, FEATURE_COUNT))
    pooled, lengths = torch.tensor(np.array(rows)).float(), torch.tensor(rng.integers(1, 12, len(rows)))
    noise = torch.tensor(rng.normal(0, 0.1, (lengths.sum(), FEATURE_COUNT))).float()
    frames = pooled.repeat_interleave(lengths, 0) + noise
    return Dataset("parakeet", recordings, np.ones(len(rows), bool), pooled, frames, pooled, lengths)


@pytest.fixture(scope="module")
def trainer_and_model(dataset):
    trainer = Trainer(dataset, dataset.get_column("speaker") != "other/0", CONFIG)
    return trainer, trainer.train_final_model()


@pytest.fixture
def training_speakers(monkeypatch):
    """The speakers of each sampler that is created."""
    speaker_sets, create_sampler = [], Trainer.create_sampler

    def record_speakers(trainer, selection, target_corpus=None):
        speaker_sets.append(set(trainer.dataset.get_column("speaker")[selection]))
        return create_sampler(trainer, selection, target_corpus)

    monkeypatch.setattr(Trainer, "create_sampler", record_speakers)
    return speaker_sets


def test_corpora_share_one_label_space(data):
    recordings = pool.load_pool(data)
    assert pool.list_labels(recordings) == [*EMOTIONS, "bored", "calm", "high arousal", "low arousal"]
    assert {r.corpus for r in recordings if pool.is_ordinary(r)} == set(pool.ORDINARY_CORPORA)
    assert {r.label for r in recordings if r.corpus == "meld_audio"} == set(EMOTIONS)


def test_new_corpus_needs_only_a_manifest_and_a_label_map(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/manifest.csv").write_text("path,label\na,Wut\nb,Stolz\nc,fear\n")
    (tmp_path / "mine/labels.csv").write_text("label,unified\nwut,Anger\n")
    assert [r.label for r in pool.load_pool(tmp_path, ["mine"])] == ["angry", "stolz", "fearful"]


def test_groups_keep_turn_order_and_never_augment_test_clips():
    turns = [Recording(Path("call"), "calls", start=second, end=second + 1) for second in range(9)]
    clips = [Recording(Path(str(index)), "acted", split="test") for index in range(20)]
    groups = extraction.plan_groups(turns + clips)
    assert groups[:2] == [(tuple(turns), 0), (tuple(turns), 1)]
    assert {group.copy_index for group in groups[2:]} == {0}
    assert sorted(str(r.path) for group in groups[2:] for r in group.recordings) == sorted(
        map(str, range(20))
    )


def test_votes_soften_the_actor_label():
    votes = dict.fromkeys(corpora.VOTE_COLUMNS, "0") | {"votes_SAD": "1", "votes_NEU": "3"}
    target = sampler.build_soft_label(Recording(Path(), "crema_d", label="sad", columns=votes), EMOTIONS, 0.2)
    assert target == pytest.approx([0.15, 0, 0.85, 0, 0, 0, 0])


@pytest.mark.parametrize("architecture", random.Random(0).sample(supernet.SEARCH_SPACE, 6))
def test_sub_network_ignores_padding_and_unused_weights(architecture):
    torch.manual_seed(0)
    network = supernet.Supernet(FEATURE_COUNT, 3).eval()
    for block in network.blocks:
        torch.nn.init.normal_(block.second.weight, std=0.05)
    frames, mask = torch.randn(1, 20, FEATURE_COUNT), (torch.arange(20) < 7).float()[None, None]
    padded_output = network(frames, mask, architecture)
    assert torch.allclose(padded_output, network(frames[:, :7], mask[..., :7], architecture), atol=1e-5)
    padded_output.sum().backward()
    gradients = [w.grad for w in network.parameters() if w.ndim > 1 and w.grad is not None]
    assert sum(int(g.count_nonzero()) for g in gradients[:-1]) <= architecture.count_weights(FEATURE_COUNT)


def test_each_path_generalizes_to_an_unseen_speaker_within_the_budget(dataset, trainer_and_model):
    trainer, model = trainer_and_model
    expected = [trainer.labels.index(label) for label in dataset.get_column("label")[~trainer.selection]]
    assert model.architecture.count_macs(FEATURE_COUNT) <= CONFIG.mac_budget
    assert trainer.predict_paths(model, ~trainer.selection)[..., :-1].argmax(2).tolist() == [expected] * 3


def test_transplanting_gives_ordinary_speakers_emotional_labels(dataset):
    batch_sampler = sampler.BatchSampler(
        dataset, dataset.is_clean, pool.list_labels(dataset.recordings), CONFIG
    )

    def count_emotional_ordinary_examples(transplant):
        batches = batch_sampler.sample_batches(20, np.random.default_rng(0), transplant)
        return sum(int(((b.batch.pooled[:, -1] > 5) & (b.targets[:, 0] == 0)).sum()) for b in batches)

    assert count_emotional_ordinary_examples(False) == 0
    assert count_emotional_ordinary_examples(True) > 20


def test_exported_model_matches_the_trained_one_at_every_length(dataset, trainer_and_model, tmp_path):
    trainer, model = trainer_and_model
    trainer.export_model(model, tmp_path / "model.onnx")
    head = SpeechEmotionClassifier(tmp_path / "model.onnx")
    expected = blend_paths(trainer.predict_paths(model, dataset.is_clean)).numpy()
    for index in range(0, len(expected), 5):
        batch = dataset.get_batch(torch.tensor([index]))
        output = head.run_model({"pooled": batch.pooled[0].numpy(), "frames": batch.frames[0].numpy()})
        assert output.logits * trainer.temperature == pytest.approx(expected[index, :-1], abs=0.02)
    assert head.encoder_id == "parakeet" and head.label_space.counts_as == {"calm": "neutral"}
    assert len(onnx_editing.read_adaptable_tensors(head.path)[2]) == 9


def test_held_out_scores_come_from_models_trained_on_other_speakers(
    dataset, trainer_and_model, training_speakers, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    predict_paths = Trainer.predict_paths

    def check_speakers(trainer, model, selection):
        assert not training_speakers[-1] & set(dataset.get_column("speaker")[selection])
        return predict_paths(trainer, model, selection)

    trainer, _ = trainer_and_model
    assert trainer.temperature > 0  # cached before the patch
    monkeypatch.setattr(Trainer, "predict_paths", check_speakers)
    held_out.write_held_out_scores(trainer)
    scores = held_out.load_held_out_scores(tmp_path, "parakeet")
    expected = np.where(scores["labels"] == "calm", "neutral", scores["labels"])
    assert np.mean(np.array(EMOTIONS)[scores["probabilities"].argmax(axis=1)] == expected) > 0.9


@pytest.mark.parametrize("name", ["folds 2", "alone 2", "largest 2", "without ravdess"])
def test_no_trial_trains_on_its_test_speakers(name, dataset, training_speakers):
    (result,) = study.Study(dataset, MINIMAL_CONFIG).list_trials()[name]()
    test_speakers = {recording.speaker for recording in result.recordings}
    assert test_speakers and training_speakers
    assert not test_speakers & set.union(*training_speakers)
    assert list(study.summarize_results([result])) == [result.row_name]

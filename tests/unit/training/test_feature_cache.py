import numpy as np
import pytest

from moodprint_training.data import feature_cache
from moodprint_training.data.corpora import Recording


@pytest.fixture
def recordings(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in "abc":
        (tmp_path / name).write_text(name)
    return [Recording(tmp_path / name, "corpus") for name in "abc"]


def test_interrupted_run_resumes_and_changed_file_is_extracted_again(recordings):
    extracted_names = []

    def extract_size(recording, copy_index, rng):
        extracted_names.append(recording.path.name)
        if extracted_names == ["a", "b"]:
            raise KeyboardInterrupt
        return {"size": np.array(recording.path.stat().st_size)}

    with pytest.raises(KeyboardInterrupt):
        feature_cache.extract_cached("sizes", extract_size, recordings)
    feature_cache.extract_cached("sizes", extract_size, recordings)
    recordings[0].path.write_text("longer")
    assert feature_cache.stack_features(
        feature_cache.extract_cached("sizes", extract_size, recordings), "size"
    ).tolist() == [6, 1, 1]
    assert extracted_names == ["a", "b", "b", "c", "a"]


def test_seed_depends_only_on_recording_and_copy_index(recordings):
    def get_random_values(name, copy_index):
        features = feature_cache.extract_cached(
            name, lambda _, __, rng: {"x": rng.random(1)}, recordings, copy_index
        )
        return feature_cache.stack_features(features, "x").ravel().tolist()

    assert get_random_values("one", 1) == get_random_values("other", 1)
    assert len({*get_random_values("one", 1), *get_random_values("one", 2)}) == 6


def test_groups_keep_their_order_and_each_encoder_has_its_own_cache(recordings):
    def extract_values(encoder_id, offset):
        def extract_group(group, copy_index, rng):
            return [{"first_value": np.array(offset + index)} for index in range(len(group))]

        groups = [feature_cache.RecordingGroup(4 * recordings)]
        features = feature_cache.extract_encoded("values", encoder_id, extract_group, groups)
        return feature_cache.stack_features(features, "first_value").tolist()

    assert extract_values("parakeet", 0) == list(range(12))
    assert extract_values("whisper-base", 100) == list(range(100, 112))
    assert extract_values("parakeet", 200) == list(range(12))

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from moodprint.diarization import online_clustering
from moodprint.diarization.calibration import BinaryClassifier, ClusteringThresholds, load_calibration
from moodprint.diarization.diarizer import Diarizer
from moodprint.diarization.embedding import (
    BLOCK_DIMS,
    EMBEDDING_DIM,
    SpeakerEmbedding,
    normalize_blocks,
)
from moodprint.diarization.enrollment import (
    EnrolledSpeaker,
    EnrollmentSample,
    edit_enrolled_speakers,
    get_enrollment_path,
)
from moodprint.diarization.identification import SpeakerIdentifier
from moodprint.errors import MoodprintError
from moodprint.events import Footprint, Revision, Status
from moodprint.sessions.speaker_registry import SpeakerRegistry
from moodprint.settings import Settings
from moodprint.stamp import Stamper
from tests.support.logs import SessionBuilder


def get_centroid(*indices):
    vectors = [np.random.default_rng(index).standard_normal(EMBEDDING_DIM, np.float32) for index in indices]
    return normalize_blocks(np.sum(vectors, 0))


def build_cosine_calibration():
    """Return a calibration that joins clusters above a mean cosine of 0.5, whatever the fitted one does."""
    calibration, thresholds = load_calibration(), ClusteringThresholds(0.0, 1.0)
    weights = np.zeros((len(calibration.pair_classifier.hidden_weights), 1))
    weights[: len(BLOCK_DIMS)], weights[-1] = 1 / len(BLOCK_DIMS), -0.5
    return replace(
        calibration,
        pair_classifier=BinaryClassifier(weights.tolist(), [10.0, 0.0]),
        assignment_log_odds=0.0,
        live=thresholds,
        live_final=thresholds,
        file=thresholds,
    )


class DiarizerHarness:
    """Feeds synthetic embeddings, and checks the invariants of the resulting events."""

    def __init__(self, calibration=None, **options):
        identifier = SpeakerIdentifier(get_enrollment_path())
        self.diarizer = Diarizer(
            Settings(**options), False, identifier, calibration or build_cosine_calibration()
        )
        self.rng, self.registry = np.random.default_rng(10**6), SpeakerRegistry()
        self.logged_speakers, self.ids_by_label, self.revision_count = [], {}, 0

    @property
    def names(self):
        return self.registry.names

    def get_turn_speakers(self):
        return [self.registry.resolve_id(speaker) for speaker in self.logged_speakers]

    def apply_updates(self, updates):
        for update in updates:
            if isinstance(update, Revision):
                assert update.speaker in self.names, "a revision names an unannounced or merged speaker"
                self.logged_speakers[update.target - 1] = update.speaker
                self.revision_count += 1
            else:
                assert update.merged_into in (None, *self.names)
                if update.name.startswith("Speaker "):
                    assert self.ids_by_label.setdefault(update.name, update.speaker) == update.speaker
                self.registry.apply_event(update)

    def sample_embedding(self, voice, seconds=3.0):
        noise = normalize_blocks(self.rng.standard_normal(EMBEDDING_DIM, np.float32))
        return SpeakerEmbedding(normalize_blocks(get_centroid(*np.atleast_1d(voice)) + 0.5 * noise), seconds)

    def add_turn(self, voice, seconds=3.0, channel=0):
        record = self.diarizer.add_turn(self.sample_embedding(voice, seconds), channel)
        speaker, updates = self.diarizer.publish_turn(record)
        self.apply_updates(updates)
        assert speaker in self.names, "a turn names an unannounced or merged speaker"
        self.logged_speakers.append(speaker)
        return speaker

    def add_turns(self, *voices):
        return [self.add_turn(voice) for voice in voices]


def enrol_voice(name, voice, version=None):
    latest_version, parameters = [*load_calibration().identification.items()][-1]
    vector = get_centroid(voice)[: parameters.dim]
    with edit_enrolled_speakers() as speakers:
        speakers.append(
            EnrolledSpeaker(name, [EnrollmentSample(version or latest_version, 10, tuple(vector.tolist()))])
        )


LONE_TURN_XFAIL = pytest.mark.xfail(strict=True, reason="a long session absorbs a speaker with one turn")


@pytest.mark.parametrize("first_turn_count", [pytest.param(1, marks=LONE_TURN_XFAIL), 4])
def test_fitted_calibration_keeps_a_returning_speakers_id(first_turn_count):
    harness = DiarizerHarness(load_calibration())
    harness.add_turns(*[0] * first_turn_count)
    assert harness.add_turns(*[1, 2, 3] * 100, 0) == [*["s2", "s3", "s4"] * 100, "s1"]
    assert harness.diarizer.finish() == []


def test_short_turn_joins_the_nearest_existing_speaker():
    harness = DiarizerHarness()
    harness.add_turns(0, 1)
    assert [harness.add_turn(1, 0.3), harness.add_turn(0, 0.3)] == ["s2", "s1"]
    assert harness.add_turn(2, 0.3) in ("s1", "s2")


def test_reclustering_merges_a_duplicate_into_the_older_id_and_never_reuses_its_label():
    harness = DiarizerHarness()
    assert harness.add_turns((0, 10), (0, 11)) == ["s1", "s2"]
    harness.add_turns(*[(0, 10, 11)] * 10, 1)
    assert harness.names == {"s1": "Speaker 1", "s3": "Speaker 3"}
    assert harness.get_turn_speakers() == ["s1"] * 12 + ["s3"]


def test_reclustering_splits_a_speaker_and_revises_the_earlier_turns():
    harness = DiarizerHarness()
    assert [harness.add_turn(0), harness.add_turn(1, 0.6), harness.add_turn(1, 0.6)] == ["s1"] * 3
    harness.apply_updates(harness.diarizer.finish())
    assert harness.get_turn_speakers() == ["s1", "s2", "s2"]
    assert harness.revision_count == 2


def test_lookahead_publishes_final_speakers_without_revisions():
    harness, diarizer = DiarizerHarness(), Diarizer(Settings(), True, calibration=build_cosine_calibration())
    records = [diarizer.add_turn(harness.sample_embedding(voice, 0.6)) for voice in (0, 1, 0, 2, 1, 2)]
    speakers, updates = zip(*map(diarizer.publish_turn, records), strict=True)
    assert speakers == ("s1", "s2", "s1", "s3", "s2", "s3")
    assert [update.name for batch in updates for update in batch] == ["Speaker 1", "Speaker 2", "Speaker 3"]
    assert diarizer.finish() == []


def test_burst_matches_a_published_speaker_or_none():
    harness = DiarizerHarness()
    assert harness.diarizer.match_burst(harness.sample_embedding(0)) is None
    harness.add_turns(0, 1)
    assert [harness.diarizer.match_burst(harness.sample_embedding(v, 1)) for v in (1, 0, 2)] == [
        "s2",
        "s1",
        None,
    ]
    assert harness.add_turn(3) == "s3"


def test_split_channels_have_one_speaker_each():
    harness = DiarizerHarness(channels="split")
    assert [harness.add_turn(v, channel=c) for v, c in ((0, 0), (0, 1), (1, 0), (2, 1))] == ["s1", "s2"] * 2
    assert harness.diarizer.match_burst(harness.sample_embedding(5), 1) == "s2"
    assert harness.diarizer.finish() == []


def test_call_clusters_each_channel_and_reserves_a_speaker_for_both():
    harness = DiarizerHarness(call=True)
    assert [harness.add_turn(v, channel=c) for v, c in ((0, 1), (1, 1), (0, 0), (0, 1))] == [
        "s1",
        "s2",
        "s3",
        "s1",
    ]
    capped = DiarizerHarness(call=True, speakers=2)
    assert [capped.add_turn(v, channel=c) for v, c in ((0, 1), (1, 1), (2, 0))] == ["s1", "s1", "s2"]


def test_user_merge_survives_reclustering_and_can_be_reverted():
    harness = DiarizerHarness()
    harness.add_turns(0, 1, 2)
    harness.apply_updates(harness.diarizer.merge_speakers("s2", "s1"))
    assert harness.diarizer.merge_speakers("s2", "s1") == []
    harness.apply_updates(harness.diarizer.rename_speaker("s2", "  Ann \n Lee "))  # a viewer's stale id
    assert harness.add_turns(*[1, 0] * 5) == ["s1"] * 10
    assert (harness.names, harness.revision_count) == ({"s1": "Ann Lee", "s3": "Speaker 3"}, 0)
    harness.apply_updates(harness.diarizer.unmerge_speaker("s2"))
    assert harness.get_turn_speakers() == ["s1", "s2", "s3", *["s2", "s1"] * 5]


def test_speakers_with_user_names_are_not_merged():
    harness = DiarizerHarness()
    harness.add_turns((0, 10), (0, 11))
    harness.apply_updates(
        harness.diarizer.rename_speaker("s1", "Ann") + harness.diarizer.rename_speaker("s2", "Bo")
    )
    harness.add_turns(*[(0, 10, 11)] * 10)
    harness.apply_updates(harness.diarizer.finish())
    assert harness.names == {"s1": "Ann", "s2": "Bo"}
    assert harness.get_turn_speakers()[:2] == ["s1", "s2"]


@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("merge_speakers", ("s9", "s1"), "no speaker 's9'"),
        ("unmerge_speaker", ("s1",), "Speaker 1 was not merged"),
        ("rename_speaker", ("s1", " "), "1 to 80"),
    ],
)
def test_invalid_command_raises(method, arguments, cause):
    harness = DiarizerHarness()
    harness.add_turn(0)
    with pytest.raises(MoodprintError, match=cause):
        getattr(harness.diarizer, method)(*arguments)


def test_enrolment_changes_reach_a_running_session():
    enrol_voice("Ann", 1)
    enrol_voice("Unusable", 0, version="unknown")
    harness = DiarizerHarness()
    harness.add_turns(0, 1, 2)
    assert list(harness.names.values()) == ["Speaker 1", "Ann", "Speaker 3"]
    enrol_voice("Bo", 2)
    assert harness.names[harness.add_turn(2)] == "Bo"
    get_enrollment_path().unlink()
    assert harness.names[harness.add_turn(1)] == "Speaker 2"
    get_enrollment_path().write_text("{")
    assert harness.add_turn(1) == "s2"
    with pytest.raises(MoodprintError, match="corrupt"):
        DiarizerHarness()


def test_cluster_eviction_keeps_the_frequent_speaker(monkeypatch):
    monkeypatch.setattr(online_clustering, "MAX_CLUSTERS", 8)
    harness = DiarizerHarness()
    for guest in range(1, 60):
        assert guest % 4 != 1 or harness.add_turn(0) == "s1"
        harness.add_turn(guest)
    assert len(harness.names) == 60
    assert len(set(harness.diarizer.get_turn_speakers().values())) == 8


def test_history_limit_bounds_memory_and_keeps_ids(monkeypatch):
    monkeypatch.setattr(online_clustering, "MAX_HISTORY_TURNS", 50)
    harness = DiarizerHarness()
    harness.add_turns(0, *[1, 2] * 50)
    tracemalloc.start()
    assert harness.add_turns(*[1, 2] * 200, 0) == [*["s2", "s3"] * 200, "s1"]
    retained_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert retained_bytes < 200 * 4 * EMBEDDING_DIM


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.lists(st.integers(0, 4), min_size=1, max_size=2),
            st.sampled_from([0, 0.6, 3]),
            st.integers(0, 1),
        ),
        min_size=1,
        max_size=30,
    ),
    st.integers(1, 4),
    st.booleans(),
    st.sets(st.integers(0, 29)),
)
def test_events_reproduce_the_clustering_within_the_speaker_limit(turns, limit, call, command_indices):
    harness = DiarizerHarness(speakers=limit, call=call)
    for index, (voice, seconds, channel) in enumerate(turns):
        speaker = harness.add_turn(voice, seconds, channel * call)
        if index in command_indices:
            diarizer = harness.diarizer
            harness.apply_updates(
                diarizer.merge_speakers(speaker, "s1") if index % 2 else diarizer.rename_speaker(speaker, "A")
            )
        assert len(harness.names) <= limit
    harness.apply_updates(harness.diarizer.finish())
    assert harness.get_turn_speakers() == list(harness.diarizer.get_turn_speakers().values())
    assert set(harness.get_turn_speakers()) == set(harness.names)


def test_stamper_maps_turn_numbers_across_a_long_session():
    stamp, turn = (
        Stamper(),
        next(e for e in SessionBuilder().add_turn("s1", "Hello").events if e.type == "turn"),
    )
    for number in range(1, 10_001):
        stamp(Status("listening", True))
        stamp(replace(turn, seq=number))
    assert stamp(Revision(3, "model", speaker="s2")).target == 6
    assert stamp(Footprint("s2", turn.emotion, [3, 10_000])).influence == [6, 20_000]

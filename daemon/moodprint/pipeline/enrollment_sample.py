"""Extracting the enrolment sample of a recording of one speaker. It needs no downloaded model."""

from collections.abc import Iterator
from functools import partial
from os import PathLike

import numpy as np

from moodprint.audio.constants import BURST, SPEECH, VAD_FRAME_SAMPLES, Float32Array
from moodprint.audio.file_reader import AudioFile
from moodprint.audio.gain import normalize_gain
from moodprint.diarization.calibration import load_calibration
from moodprint.diarization.change_detection import detect_speaker_changes
from moodprint.diarization.embedding import (
    SpeakerEmbedding,
    SpeakerEmbeddingExtractor,
    load_embedding_extractor,
    normalize_blocks,
)
from moodprint.diarization.enrollment import EnrollmentSample
from moodprint.diarization.identification import get_sample_version
from moodprint.diarization.online_clustering import OnlineSpeakerClustering
from moodprint.diarization.scoring import SECONDS
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.errors import MoodprintError
from moodprint.pipeline.word_assignment import assign_words_to_turns, create_placeholder_words
from moodprint.settings import Settings
from moodprint.vad.channel_frontend import ChannelFrontend
from moodprint_models import WEIGHTS_DIRECTORY
from moodprint_models.onnx_session import open_session

MIN_SPEECH_SECONDS = 3.0
MAX_RECORDING_SECONDS = 180.0
MIN_MAIN_SPEAKER_FRACTION = 0.7  # of the speech


def read_enrollment_audio(path: str | PathLike[str]) -> Float32Array:
    with AudioFile(path) as file:
        return next(normalize_gain(file.iter_blocks(MAX_RECORDING_SECONDS)), np.zeros(0, np.float32))


def extract_turn_embeddings(
    audio: Float32Array, extractor: SpeakerEmbeddingExtractor
) -> Iterator[SpeakerEmbedding]:
    """Yield the embedding of each turn that the VAD classifies as speech."""
    audio = np.pad(
        np.nan_to_num(audio, posinf=0, neginf=0), (0, VAD_FRAME_SAMPLES - len(audio) % VAD_FRAME_SAMPLES)
    )
    frontend = ChannelFrontend(open_session(WEIGHTS_DIRECTORY / "gate.onnx"), offline=True)
    for segment in filter(None, [*frontend.process_frames(audio), frontend.segmenter.close()]):
        totals, words = segment.vad_probabilities.sum(0), create_placeholder_words(segment, (0, np.inf))
        if words and totals[SPEECH] > totals[BURST]:
            frames = extractor.extract_frames(EncodedAudio(segment.equalize_phrases()))
            for turn in assign_words_to_turns(segment, words, partial(detect_speaker_changes, frames)):
                yield frames.pool(*turn.features)


def extract_enrollment_sample(audio: Float32Array, source: str) -> EnrollmentSample:
    """Return the sample of the main speaker of `audio` [samples]. `source` names the recording in errors."""
    extractor, calibration = load_embedding_extractor(), load_calibration()
    clustering = OnlineSpeakerClustering(Settings(), calibration)
    for embedding in extract_turn_embeddings(audio, extractor):
        clustering.add_turn(embedding, 0)
    clustering.recluster_history(calibration.file)
    speakers = sorted((cluster.statistics for cluster in clustering.clusters), key=lambda row: -row[SECONDS])
    total_seconds = sum(statistics[SECONDS] for statistics in speakers)
    if total_seconds < MIN_SPEECH_SECONDS:
        raise MoodprintError(
            f"{source} contains {total_seconds:.1f} s of speech; the minimum is {MIN_SPEECH_SECONDS:.0f} s"
        )
    seconds = float(speakers[0][SECONDS])
    if seconds < MIN_MAIN_SPEAKER_FRACTION * total_seconds:
        raise MoodprintError(
            f"{source} seems to contain {len(speakers)} speakers; enrol from one person talking alone"
        )
    vector = normalize_blocks(speakers[0]).astype(float).round(4)
    return EnrollmentSample(get_sample_version(extractor.version), round(seconds, 1), tuple(vector.tolist()))

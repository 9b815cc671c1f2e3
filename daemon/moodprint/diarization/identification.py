"""Matching a session's speakers with the enrolled speakers."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from moodprint.audio.constants import Float32Array
from moodprint.diarization.calibration import IdentificationParameters, load_calibration
from moodprint.diarization.embedding import normalize_blocks, normalize_vectors
from moodprint.diarization.enrollment import EnrolledSpeaker, EnrollmentSample, read_enrolled_speakers
from moodprint.diarization.scoring import SECONDS
from moodprint.errors import MoodprintError

MIN_IDENTIFICATION_SECONDS = 1.0  # of speech


class SpeakerTemplate(NamedTuple):
    name: str
    vector: Float32Array
    parameters: IdentificationParameters


def get_sample_version(extractor_version: str) -> str:
    """Return the version of samples with every block. Those of release 0.1.0 have only the first block."""
    return f"{extractor_version}+channel"


def is_usable_sample(sample: EnrollmentSample) -> bool:
    parameters = load_calibration().identification.get(sample.model)
    return parameters is not None and len(sample.voice) == parameters.dim


def build_template(speaker: EnrolledSpeaker) -> SpeakerTemplate | None:
    """Average the speaker's samples of the newest usable version."""
    for version, parameters in reversed(load_calibration().identification.items()):
        if samples := [s for s in speaker.samples if s.model == version and is_usable_sample(s)]:
            vector = np.sqrt([abs(s.seconds) for s in samples]) @ np.array([s.voice for s in samples])
            return SpeakerTemplate(speaker.name, normalize_vectors(vector), parameters)
    return None


class SpeakerIdentifier:
    """Reloads the enrolment file when it changes, so that enrolling and forgetting reach a running daemon."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file_version: tuple[int, int] | None = None
        self._templates: list[SpeakerTemplate] = []
        self._reload_templates()

    def identify_speakers(
        self, statistics: Sequence[Float32Array], excluded_names: Collection[str | None] = ()
    ) -> list[str | None]:
        """Return an enrolled name or None for each cluster's `statistics`. No name is given twice."""
        with suppress(MoodprintError):  # a file that is corrupted during a session must not stop it
            self._reload_templates()
        names: list[str | None] = [None] * len(statistics)
        if not statistics or not self._templates:
            return names
        embeddings = normalize_blocks(np.array(statistics))
        margins = np.array(
            [
                normalize_vectors(embeddings[:, : p.dim]) @ vector - p.cosine_threshold
                for _, vector, p in self._templates
            ]
        )
        for template_index, index in sorted(np.argwhere(margins > 0), key=lambda pair: -margins[*pair]):
            name = self._templates[template_index].name
            is_available = names[index] is None and name not in names and name not in excluded_names
            if is_available and statistics[index][SECONDS] >= MIN_IDENTIFICATION_SECONDS:
                names[index] = name
        return names

    def _reload_templates(self) -> None:
        file_version = None
        with suppress(OSError):
            stat_result = self._path.stat()
            file_version = stat_result.st_ino, stat_result.st_mtime_ns
        if file_version != self._file_version:
            self._file_version, self._templates = file_version, []
            speakers = read_enrolled_speakers(self._path)
            self._templates = list(filter(None, map(build_template, speakers)))

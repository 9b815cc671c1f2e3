"""Loading the models that the settings select."""

import os
from threading import Lock

from moodprint.asr.transcriber import Transcriber
from moodprint.diarization.embedding import load_embedding_extractor
from moodprint.emotion import model_selection
from moodprint.emotion.vocal_burst import VocalBurstClassifier
from moodprint.encoders.parakeet import ParakeetEncoder
from moodprint.encoders.protocol import PARAKEET_ENCODER_ID, WHISPER_ENCODER_ID, FeatureEncoder
from moodprint.encoders.whisper import WhisperEncoder
from moodprint.errors import MoodprintError
from moodprint.footprints.conversation_models import ConversationModels
from moodprint.settings import Settings
from moodprint.vad.frame_classifier import FrameClassifier
from moodprint_models import WEIGHTS_DIRECTORY, cache
from moodprint_models.onnx_session import open_session
from moodprint_models.registry import PROFILE_MODELS

MAX_ENCODER_THREADS = 4  # they do not spin, so they shorten the wait without adding much CPU time


class ModelBundle:
    """Slow to create, but stateless: one serves any number of `Analyzer`s, on any threads."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings = settings or Settings()
        self._encoders: dict[str, FeatureEncoder] = {}
        self._encoder_lock = Lock()
        encoder_id = PARAKEET_ENCODER_ID if settings.caption_model == "parakeet" else WHISPER_ENCODER_ID
        speech = model_selection.resolve_speech_model(settings.speech_model, encoder_id)
        burst = model_selection.resolve_burst_model(settings.burst_model, encoder_id)
        self.speech_model = model_selection.load_speech_model(speech)
        self.burst_model = model_selection.load_burst_model(burst)
        self.vad_session = open_session(WEIGHTS_DIRECTORY / "gate.onnx")
        self.embedding_extractor = load_embedding_extractor()
        self.transcriber = Transcriber(settings, self.get_encoder) if settings.captions else None
        self.conversation_models = ConversationModels(settings)

        # With two classic engines and no captions there is no encoder, and the VAD classifies the frames.
        self.frame_classifier: FrameClassifier | None = None
        self.burst_verifier: FrameClassifier | None = None
        self.burst_classifier: VocalBurstClassifier | None = None
        if settings.captions or self.speech_model.encoder_id or self.burst_model.encoder_id:
            self.frame_classifier = FrameClassifier(encoder_id=encoder_id)
            self.burst_classifier = (
                self.burst_model
                if isinstance(self.burst_model, VocalBurstClassifier)
                else VocalBurstClassifier(encoder_id=encoder_id)
            )
            if self.burst_classifier.encoder_id != self.frame_classifier.encoder_id:
                self.burst_verifier = FrameClassifier(encoder_id=self.burst_classifier.encoder_id)
        for model in (self.speech_model, self.burst_classifier, self.frame_classifier, self.transcriber):
            if model and model.encoder_id:
                self.get_encoder(model.encoder_id)

        files = {
            "gate": WEIGHTS_DIRECTORY / "gate.onnx",
            "speech": speech.path,
            "burst": burst.path,
            "footprints": self.conversation_models.directory / "abrn-forward.onnx",
        }
        self.versions = {
            role: f"{path.stem}-{cache.compute_checksum(path)[:12]}" for role, path in files.items()
        }
        self.versions["voiceprint"] = f"voiceprint-{self.embedding_extractor.version}"
        if self._encoders:
            self.versions["encoder"] = "+".join(
                cache.get_model_directory(name).name for name in sorted(self._encoders)
            )
        if self.transcriber:
            self.versions["captions"] = self.transcriber.version

    def get_encoder(self, encoder_id: str) -> FeatureEncoder:
        """An encoder is loaded when something first reads it."""
        if encoder_id not in PROFILE_MODELS[self.settings.caption_model]:
            raise MoodprintError(
                f"an emotion model reads the encoder {encoder_id!r}, "
                f"which caption_model {self.settings.caption_model!r} does not load"
            )
        with self._encoder_lock:
            if encoder_id not in self._encoders:
                directory = cache.prepare_model(encoder_id, self.settings.models)
                is_parakeet = encoder_id == PARAKEET_ENCODER_ID
                self._encoders[encoder_id] = (
                    ParakeetEncoder(
                        directory, thread_count=min(MAX_ENCODER_THREADS, os.process_cpu_count() or 1)
                    )
                    if is_parakeet
                    else WhisperEncoder(directory, encoder_id)
                )
            return self._encoders[encoder_id]

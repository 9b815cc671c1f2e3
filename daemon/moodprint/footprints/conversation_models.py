"""Loading the text encoder, the conversation network and the embeddings of added labels."""

from functools import cached_property
from pathlib import Path

import numpy as np

from moodprint.emotion.text import TextEncoder, TextFeatures, compute_unit_mean
from moodprint.footprints.zero_shot import ZeroShotScorer, build_label_prompts
from moodprint.settings import Settings
from moodprint_models import WEIGHTS_DIRECTORY, cache
from moodprint_models.onnx_session import Session, get_metadata, open_session

FORMAT_METADATA = {"format": "2"}
# A footprint model without a format in its metadata was trained on this adapter's sentence vectors.
FORMAT_1_ADAPTER_PATH = WEIGHTS_DIRECTORY / "words-format1.npz"


class ConversationModels:
    """Stateless, so that any number of conversations can share one instance."""

    def __init__(self, settings: Settings) -> None:
        self.directory = Path(settings.footprint_model or WEIGHTS_DIRECTORY).expanduser()
        self.forward_session = open_session(self.directory / "abrn-forward.onnx")
        self.classifier_session = open_session(self.directory / "zssc.onnx")
        self._models_directory, self._has_added_labels = settings.models, bool(settings.labels)
        descriptions = {}
        for name, description in settings.labels.items():
            prompts = build_label_prompts(name, description)
            embeddings = np.array([self.text_encoder.embed_sentence(prompt) for prompt in prompts])
            values = self.text_encoder.extract_features(prompts[0])
            descriptions[name] = TextFeatures(values, compute_unit_mean(embeddings))
        self.zero_shot_scorer = ZeroShotScorer(descriptions)
        if settings.captions:
            _ = self.text_encoder  # a download or a load error must not wait for the first turn

    @cached_property
    def backward_session(self) -> Session:
        return open_session(self.directory / "abrn-backward.onnx")

    @cached_property
    def text_encoder(self) -> TextEncoder:
        adapter_path = None if "format" in get_metadata(self.forward_session) else FORMAT_1_ADAPTER_PATH
        return TextEncoder(cache.prepare_minilm(self._models_directory), adapter_path)

    def encode_text(self, text: str, language: str) -> TextFeatures | None:
        """Return None unless `text` holds English words."""
        if language != "en" or not any(map(str.isalnum, text)):
            return None
        embedding = self.text_encoder.embed_sentence(text) if self._has_added_labels else None
        return TextFeatures(self.text_encoder.extract_features(text), embedding)

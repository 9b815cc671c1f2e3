"""Resolving the settings `speech_model` and `burst_model` to loaded models."""

from pathlib import Path
from typing import NamedTuple

from moodprint.emotion import speech, vocal_burst
from moodprint.emotion.protocols import BurstEmotionModel, SpeechEmotionModel
from moodprint.encoders.heads import get_bundled_head_path
from moodprint.encoders.protocol import PARAKEET_ENCODER_ID, get_encoder_id
from moodprint.errors import MoodprintError
from moodprint_models import WEIGHTS_DIRECTORY
from moodprint_models.onnx_session import get_metadata, open_session


class ModelChoice(NamedTuple):
    path: Path
    is_classic: bool  # reads openSMILE features, and so needs no encoder


def resolve_speech_model(setting: str, encoder_id: str) -> ModelChoice:
    """`encoder_id` is the profile's encoder."""
    return _resolve_model(setting, "tua", speech.HEAD_NAME, "sdcn", encoder_id)


def resolve_burst_model(setting: str, encoder_id: str) -> ModelChoice:
    """`encoder_id` is the profile's encoder."""
    return _resolve_model(setting, "default", vocal_burst.HEAD_NAME, "woa-bpnn", encoder_id)


def _resolve_model(
    setting: str, default_name: str, head_name: str, classic_name: str, encoder_id: str
) -> ModelChoice:
    if setting == default_name:
        return ModelChoice(get_bundled_head_path(head_name, encoder_id), is_classic=False)
    if setting == classic_name:
        return ModelChoice(WEIGHTS_DIRECTORY / f"{classic_name}.onnx", is_classic=True)
    if not (path := Path(setting)).is_file():
        raise MoodprintError(
            f"there is no model {setting!r}: give {default_name}, {classic_name} or a model's file"
        )
    metadata = get_metadata(open_session(path))
    # Every profile can load Whisper-base, but the light profile never downloads Parakeet.
    if get_encoder_id(metadata) == PARAKEET_ENCODER_ID != encoder_id:
        raise MoodprintError(
            f"{path} reads the Parakeet encoder, which the light profile does not load: "
            f'set caption_model to "parakeet", or train or adapt with --encoder {encoder_id}'
        )
    return ModelChoice(path, metadata.get("engine") == classic_name)


def load_speech_model(choice: ModelChoice) -> SpeechEmotionModel:
    if not choice.is_classic:
        return speech.SpeechEmotionClassifier(choice.path)
    from moodprint.emotion.classic.sdcn import Sdcn

    return Sdcn(choice.path)


def load_burst_model(choice: ModelChoice) -> BurstEmotionModel:
    if not choice.is_classic:
        return vocal_burst.VocalBurstClassifier(choice.path)
    from moodprint.emotion.classic.woa_bpnn import WoaBpnn

    return WoaBpnn(choice.path)

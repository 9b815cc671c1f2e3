"""The pretrained models that are downloaded from the Hugging Face Hub, each pinned to one revision."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from moodprint_models import WEIGHTS_DIRECTORY


class HubFile(NamedTuple):
    sha256: str
    size_bytes: int


@dataclass(frozen=True)
class ModelSpec:
    repository: str
    revision: str
    files: dict[str, HubFile]
    converted_size_bytes: int  # approximate, for messages and the free-space check
    graph_version: int  # increment it when the converter's output or `bundled_weights_path` changes
    bundled_weights_path: Path | None = None  # committed weights that the converter merges into the graphs

    @property
    def download_size_bytes(self) -> int:
        return sum(file.size_bytes for file in self.files.values())


WHISPER_GRAPH_VERSION = 2
WHISPER_TOKENIZER = HubFile("27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566", 2_480_466)

MODEL_SPECS = {
    "parakeet": ModelSpec(
        "nvidia/parakeet-tdt-0.6b-v3",
        "541d1f99c6b0c3cd0b11a95167540bb8edefd82b",
        {
            "model.safetensors": HubFile(
                "3a2026366188c8c68598edbbff92f8d11590a08e0ae2e6775544e7b07d6a5e11", 2_508_311_120
            ),
            "tokenizer.json": HubFile(
                "bd321b096832a3f270bd3b2a88823957920f1a5c5ada71114a26ea729d0cbe91", 1_159_960
            ),
        },
        converted_size_bytes=630_000_000,
        graph_version=1,
    ),
    "whisper-base": ModelSpec(
        "openai/whisper-base",
        "e37978b90ca9030d5170a5c07aadb050351a65bb",
        {
            "model.safetensors": HubFile(
                "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b", 290_403_936
            ),
            "generation_config.json": HubFile(
                "444b3f636d2fff89dd9ecf549e2a085b61f7ff0fa0246d4628bac6a3b8cc9ba4", 3_807
            ),
            "tokenizer.json": WHISPER_TOKENIZER,
        },
        converted_size_bytes=95_000_000,
        graph_version=WHISPER_GRAPH_VERSION,
        bundled_weights_path=WEIGHTS_DIRECTORY / "tail-base.npy",
    ),
    "whisper-small": ModelSpec(
        "openai/whisper-small",
        "973afd24965f72e36ca33b3055d56a652f456b4d",
        {
            "model.safetensors": HubFile(
                "1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b", 966_995_080
            ),
            "generation_config.json": HubFile(
                "71565b8ef50d0bf7a1193ed4bbed195b94e70c18894d81bba2f1233dcec3ab53", 3_868
            ),
            "tokenizer.json": WHISPER_TOKENIZER,
        },
        converted_size_bytes=300_000_000,
        graph_version=WHISPER_GRAPH_VERSION,
        bundled_weights_path=WEIGHTS_DIRECTORY / "tail-small.npy",
    ),
    "minilm": ModelSpec(
        "Xenova/all-MiniLM-L6-v2",
        "751bff37182d3f1213fa05d7196b954e230abad9",
        {
            "onnx/model_quantized.onnx": HubFile(
                "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1", 22_972_370
            ),
            "tokenizer.json": HubFile(
                "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0", 711_661
            ),
        },
        converted_size_bytes=47_000_000,
        graph_version=1,
        bundled_weights_path=WEIGHTS_DIRECTORY / "words.npz",
    ),
}

PROFILE_MODELS = {
    "parakeet": ("parakeet", "whisper-base", "minilm"),
    "base": ("whisper-base", "minilm"),
    "small": ("whisper-base", "whisper-small", "minilm"),
}
"""The names of the models that each value of the `caption_model` setting requires."""

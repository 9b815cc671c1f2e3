"""The option `--encoder` of the commands that train a head."""

from enum import StrEnum
from typing import Annotated

import typer

from moodprint.encoders.protocol import PARAKEET_ENCODER_ID, WHISPER_ENCODER_ID


class Encoder(StrEnum):
    parakeet = PARAKEET_ENCODER_ID
    whisper_base = WHISPER_ENCODER_ID


EncoderOption = Annotated[
    Encoder, typer.Option(help="The encoder that the head reads; whisper-base for the light profile.")
]

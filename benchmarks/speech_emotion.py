"""The speech emotion head's CPU time beside its encoder's, for short and long turns."""

import time

from moodprint.audio import file_reader
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.emotion.speech import SpeechEmotionClassifier
from moodprint.encoders.parakeet import ParakeetEncoder
from moodprint.encoders.whisper import WhisperEncoder
from moodprint_clients.commands.demo import RECORDING

REPETITION_COUNT = 3


def main() -> None:
    audio = file_reader.read_audio(RECORDING)
    for encoder in (ParakeetEncoder(), WhisperEncoder()):
        head = SpeechEmotionClassifier(encoder_id=encoder.encoder_id)
        for seconds in (1, 3, 20):
            encoder_seconds = head_seconds = 0.0
            for _ in range(REPETITION_COUNT):  # interleaved, so that the head starts with a cold CPU cache
                start_time = time.process_time()
                encoded = encoder.encode_audio(audio[: seconds * SAMPLE_RATE])
                encoded_time = time.process_time()
                head.score(encoded)
                encoder_seconds += encoded_time - start_time
                head_seconds += time.process_time() - encoded_time
            print(
                f"{encoder.encoder_id}, {seconds:2} s turn: "
                f"{1000 * head_seconds / REPETITION_COUNT / seconds:.2f} ms per second, "
                f"{100 * head_seconds / encoder_seconds:.1f} % of the encoder's"
            )


if __name__ == "__main__":
    main()

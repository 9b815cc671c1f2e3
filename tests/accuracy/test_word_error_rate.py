import pytest

from moodprint_training.asr.dataset import load_transcribed
from moodprint_training.asr.scoring import compute_wer
from tests.support.speech import join_text, run_analyzer


@pytest.mark.parametrize(
    ("bundle_name", "corpus", "stride", "live", "max_wer"),
    [
        ("parakeet_bundle", "librispeech_text", 7, False, 6),
        ("parakeet_bundle", "fleurs", 5, False, 8),
        ("parakeet_bundle", "harper_valley", 12, True, 10),
        ("model_bundle", "librispeech_text", 7, False, 18),
    ],
)
def test_word_error_rate(request, data, bundle_name, corpus, stride, live, max_wer):
    bundle, examples = request.getfixturevalue(bundle_name), load_transcribed(data, corpus, "test")[::stride]
    hypotheses = [join_text(run_analyzer(bundle, e.recording.load_audio(), live=live)) for e in examples]
    assert compute_wer([e.reference for e in examples], hypotheses, [e.language for e in examples]) <= max_wer

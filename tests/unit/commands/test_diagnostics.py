import pytest

from moodprint.errors import MoodprintError
from moodprint.settings import Settings
from moodprint_clients import diagnostics
from moodprint_clients.diagnostics import Diagnostics


def test_low_memory_recommends_the_light_profile(monkeypatch):
    monkeypatch.setattr(diagnostics, "get_available_memory_bytes", lambda: 700_000_000)
    with pytest.raises(MoodprintError, match=r"0\.7 GB are available.*--caption-model base"):
        Diagnostics(Settings(caption_model="parakeet")).check_memory()
    assert Diagnostics(Settings(caption_model="base")).check_memory() == "0.7 GB are available"


@pytest.mark.parametrize(
    ("caption_model", "expected_advice"), [("parakeet", "--caption-model base"), ("base", "--no-captions")]
)
def test_slow_cpu_recommends_a_cheaper_setting(monkeypatch, caption_model, expected_advice):
    monkeypatch.setattr(diagnostics, "get_available_memory_bytes", lambda: 8_000_000_000)
    monkeypatch.setattr(diagnostics.cache, "is_intact", lambda directory: True)
    checks = Diagnostics(Settings(caption_model=caption_model))
    checks.check_models()
    monkeypatch.setattr(diagnostics, "measure_real_time_factor", lambda settings: 0.3)
    assert checks.check_speed() == "a second of speech takes 300 ms"
    monkeypatch.setattr(diagnostics, "measure_real_time_factor", lambda settings: 0.9)
    with pytest.raises(MoodprintError, match=expected_advice):
        checks.check_speed()

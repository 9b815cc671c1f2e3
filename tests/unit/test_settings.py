from pathlib import Path

import pytest

from moodprint import paths
from moodprint.errors import MoodprintError
from moodprint.settings import SETTING_NAMES, Settings, load_settings
from tests.support.fixtures import run_cli

CANONICAL_TOML = 'vocabulary = ["Zoë", "ONNX"]\nlog = false\ncaption_model = "small"\nspeakers = 3\n'
EXPECTED_SETTINGS = Settings(vocabulary=("Zoë", "ONNX"), log=False, caption_model="small", speakers=3)


def write_settings_file(content):
    paths.get_settings_path().parent.mkdir(parents=True, exist_ok=True)
    paths.get_settings_path().write_bytes(content.encode() if isinstance(content, str) else content)


def test_defaults_apply_without_a_file():
    assert load_settings() == Settings()


def test_flags_override_environment_which_overrides_file(monkeypatch):
    write_settings_file('speakers = 2\nport = 9000\nlanguage = "de"\nlog = false')
    monkeypatch.setenv("MOODPRINT_PORT", "9001")
    monkeypatch.setenv("MOODPRINT_LANGUAGE", "fr")
    assert load_settings(language="auto", log=None) == Settings(speakers=2, port=9001, log=False)


@pytest.mark.parametrize(
    "content",
    [
        CANONICAL_TOML,
        CANONICAL_TOML.encode("utf-8-sig"),
        CANONICAL_TOML.encode("utf-16"),
        CANONICAL_TOML.replace("\n", "\r\n"),
        CANONICAL_TOML.replace("\n", "\r"),
        "# mine\n\nversion = 1\n" + CANONICAL_TOML.rstrip(),
        'version = "1"\nVocabulary = "Zoë, ONNX"\nLOG = "No"\ncaption-model = "Small"\nspeakers = "3"',
    ],
)
def test_file_encodings_and_spellings_are_equivalent(content):
    write_settings_file(content)
    assert load_settings() == EXPECTED_SETTINGS


def test_lists_and_labels_in_the_environment(monkeypatch):
    monkeypatch.setenv("MOODPRINT_MASK", "darn, heck")
    monkeypatch.setenv("MOODPRINT_LABELS", "bored=weary; flat;proud=pleased with oneself")
    monkeypatch.setenv("MOODPRINT_MODELS", "~/models")
    monkeypatch.setenv("MOODPRINT_SOMETHING_ELSE", "1")
    labels = {"bored": "weary; flat", "proud": "pleased with oneself"}
    assert load_settings() == Settings(
        mask=("darn", "heck"), labels=labels, models=str(Path.home() / "models")
    )


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ('langauge = "en"', "'langauge' in .*settings.toml is not a setting; did you mean language"),
        ("port = 70000", "'port' in .* cannot be 70000"),
        ('caption_model = "huge"', "cannot be 'huge': choose one of parakeet, base, small"),
        ('log = "perhaps"', "'log' in .* cannot be 'perhaps'"),
        ("keep_days = 0", "'keep_days'"),
        ("keep_days = nan", "'keep_days'"),
        ('host = ""', "'host'"),
        ('[labels]\nhappy = "glad"', "happy is scored already"),
        ('labels = "bored"', "needs a name and a description"),
        ("log = true\nlanguage = en", "not valid TOML.*line 2"),
        ("log = true\nLog = false", "sets log twice"),
        ("version = 2", "version 2"),
        (CANONICAL_TOML.encode("latin-1"), "save it as UTF-8"),
    ],
)
def test_invalid_key_or_value_is_named(content, expected_message):
    write_settings_file(content)
    with pytest.raises(MoodprintError, match=expected_message):
        load_settings()


def test_misspelt_environment_variable_is_named(monkeypatch):
    monkeypatch.setenv("MOODPRINT_KEEP_DAY", "3")
    with pytest.raises(MoodprintError, match=r"MOODPRINT_KEEP_DAY .* did you mean keep_days"):
        load_settings()


def test_every_setting_has_a_flag_and_is_documented():
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    flags = run_cli("run", "--help").stdout
    assert [name for name in SETTING_NAMES if f"`{name}`" not in manual] == []
    assert [name for name in SETTING_NAMES if f"--{name.replace('_', '-')}" not in flags] == []


@pytest.mark.parametrize(
    ("tag", "expected"),
    [
        ("en-US", "en"),
        ("pt_BR.UTF-8", "pt"),
        ("zh-Hant-TW", "zh"),
        (" DE ", "de"),
        ("nb-NO", "no"),
        ("Auto", None),
    ],
)
def test_language_tag_is_reduced_to_a_language_code(tag, expected):
    assert Settings(language=tag).language == load_settings(language=tag).language == expected

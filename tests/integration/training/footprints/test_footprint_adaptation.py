import pytest
from typer.testing import CliRunner

from moodprint.errors import MoodprintError
from moodprint.footprints.conversation_models import ConversationModels
from moodprint.settings import Settings
from moodprint_training.footprints.adapt import adapt_classifier
from moodprint_training.footprints.annotations import read_dialogues
from moodprint_training.footprints.commands import app
from moodprint_training.footprints.dialogues import UNKNOWN
from tests.support.conversation import NEUTRAL_TEXTS, build_voice, run_conversation

HEADER = "dialogue,speaker,text,footprint\n"


@pytest.fixture
def write_table(tmp_path):
    def write_text(text):
        (path := tmp_path / "dialogues.csv").write_text(text)
        return path

    return write_text


def test_spreadsheet_variants_read_like_a_clean_table(write_table):
    expected = read_dialogues(write_table(HEADER + "1,Ann,Hello,\n1,Bo,Go away,angry\n1,Ann,Fine,neutral\n"))
    assert [(dialogue.speakers, dialogue.footprints) for dialogue in expected] == [
        ([0, 1, 0], [UNKNOWN, 3, 0])
    ]
    variant = "Calls\n\nConversation;Name;Utterance;Footprint\n"
    variant += "1;Ann;Hello;\n;;;\n;Bo;Go away;Anger\n;ann ;Fine;No emotion\n"
    assert read_dialogues(write_table(variant)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("speaker,text\nAnn,Hello\n", "footprint"),
        (HEADER + "1,Ann,Hello,cross\n", "line 2: the footprint 'cross' is none of"),
        (HEADER + "1,,Hello,sad\n", "line 2: the speaker is missing"),
        (HEADER + "1,Ann,Hello,sad\n", "at least 10 are required"),
        (HEADER + "1,Ann,Hello,sad\n" * 1001, "at most 1000 turns"),
    ],
    ids=["empty", "columns", "label", "speaker", "too few", "too long"],
)
def test_invalid_table_is_refused_with_its_cause(write_table, tmp_path, text, message):
    with pytest.raises(MoodprintError, match=message):
        adapt_classifier(write_table(text), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_adapted_model_follows_the_annotations_and_still_uses_voices(write_table, tmp_path):
    """The annotations label a delay as sad, which the bundled model does not."""
    format_delay = "The delivery is delayed by {} days.".format
    rows = [
        f"d{n},Ann,{format_delay(n)},sad\nf{n},Ann,{NEUTRAL_TEXTS[n % 5]},neutral\n" for n in range(2, 22)
    ]
    arguments = ["footprints", "--dialogues", str(write_table(HEADER + "".join(rows)))]
    assert "requires --output" in str(CliRunner().invoke(app, arguments).exception)
    result = CliRunner().invoke(app, [*arguments, "--output", str(tmp_path / "model")])
    assert "100 % after" in result.output
    bundled, adapted = (
        ConversationModels(Settings(footprint_model=path)) for path in (None, str(tmp_path / "model"))
    )
    footprints = [
        run_conversation(models, [("a", None, format_delay(40))])[1] for models in (bundled, adapted)
    ]
    assert [footprint.emotion.label for footprint in footprints] == ["neutral", "sad"]
    angry_lines = [("a", build_voice("angry", 0.95), NEUTRAL_TEXTS[0])] * 3
    assert run_conversation(adapted, angry_lines)[-1].emotion.label == "angry"

from moodprint.footprints.conversation_models import ConversationModels
from moodprint.settings import Settings
from moodprint_training.data import corpora
from moodprint_training.footprints import dialogues, evaluation
from moodprint_training.footprints.metrics import compute_metrics


def test_dailydialog_micro_f1(data):
    corpus, models = list(dialogues.read_dailydialog(data, "test"))[::5], ConversationModels(Settings())
    metrics = compute_metrics(corpus, [evaluation.predict_dialogue(models, dialogue) for dialogue in corpus])
    assert metrics["micro-F1 without neutral"] > 52


def test_bank_calls_have_no_negative_footprint(data, parakeet_bundle):
    calls = corpora.load_corpus(data, "harper_valley", "test")[:2]
    metrics = evaluation.evaluate_ordinary_talk(calls, parakeet_bundle, live=True)
    assert metrics["sessions with a negative footprint"] == metrics["negative turns"] == 0


def test_scene_footprints(data, parakeet_bundle):
    assert evaluation.evaluate_scenes(data, parakeet_bundle, count=3)["final footprint accuracy"] > 60

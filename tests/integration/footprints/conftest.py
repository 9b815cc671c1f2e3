import pytest

from moodprint.footprints.conversation_models import ConversationModels
from moodprint.settings import Settings


@pytest.fixture(scope="session")
def models():
    return ConversationModels(Settings())

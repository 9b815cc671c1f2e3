import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from websockets.sync.client import connect

from moodprint.events import Edit
from moodprint.sessions.session_log import KNOWN_EVENT_TYPES
from moodprint_clients.schema import build_event_schema

PUBLISHED_SCHEMA = json.loads((Path(__file__).parents[3] / "docs" / "events.schema.json").read_text())


def test_published_schema_is_current():
    assert build_event_schema() == PUBLISHED_SCHEMA, (
        "run: python -m moodprint_clients.schema > docs/events.schema.json"
    )
    Draft202012Validator.check_schema(PUBLISHED_SCHEMA)


@pytest.fixture
def events_by_type(fake_daemon):
    with connect(f"{fake_daemon.addresses.history}&history=1", proxy=None) as socket:
        fake_daemon.publish_partial("Hel")
        fake_daemon.publish_revision(fake_daemon.publish_turn("Hello"), speaker="s2")
        fake_daemon.publish(Edit(action="text"))
        fake_daemon.publish_burst("laugh", None)
        fake_daemon.stop()
        return {event["type"]: event for event in map(json.loads, socket)}


def test_schema_accepts_published_events_and_rejects_invalid_ones(events_by_type):
    validator = Draft202012Validator(PUBLISHED_SCHEMA)
    assert set(events_by_type) == KNOWN_EVENT_TYPES
    for event in events_by_type.values():
        validator.validate(event | {"added_later": 1})
        assert not validator.is_valid({name: value for name, value in event.items() if name != "seq"})
    assert not validator.is_valid(events_by_type["turn"] | {"text": None})
    assert not validator.is_valid(events_by_type["partial"] | {"type": "turn"})

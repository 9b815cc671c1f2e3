"""The events' JSON Schema, generated from their types. `python -m moodprint_clients.schema` prints it."""

import json
from typing import Any, get_args

import msgspec

from moodprint.events import VERSION, Event


def build_event_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(Event)
    del schema["discriminator"]  # OpenAPI's keyword, which strict JSON Schema validators refuse
    for event_class in get_args(Event):
        # These fields have defaults only until an event is stamped. A published event always has them.
        definition = schema["$defs"][event_class.__name__]
        for name in ("v", "session", "seq", "time"):
            del definition["properties"][name]["default"]
            definition["required"].append(name)
    metadata = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"moodprint event, v{VERSION}",
    }
    return metadata | schema


if __name__ == "__main__":
    print(json.dumps(build_event_schema(), indent=1))

"""Getting models and events to a command, and its verdicts back."""

import json

from fraudscore.model.storage.model_file import save


def saved(model, folder):
    path = folder / f"{model.hash}.joblib"
    save(model, path)
    return path


def keyed(events, key=None):
    """Keys and values, as `send` would write them."""
    return [(str(event[key or ("card" if "card" in event else "id")]), json.dumps(event)) for event in events]


def by_id(lines):
    """Fails if an id has two verdicts."""
    verdicts = [json.loads(line) for line in lines]
    found = {verdict["id"]: verdict for verdict in verdicts}
    assert len(found) == len(verdicts), "a verdict is repeated"
    return found


def published(messages):
    return by_id(message.value() for message in messages)

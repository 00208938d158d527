"""Which of a registry's models a worker starts with."""

import json

import pytest

from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import ModelError
from fraudscore.model.storage.registry import Registry
from fraudscore.stream.monitoring.monitor import Monitor
from fraudscore.stream.worker.models.live import Models
from fraudscore.stream.worker.models.preflight import GroupHistory
from tests.stream.worker.running import SHOPS, card_model, expected, summaries, summary_model, transactions
from tests.stream.worker.test_swapping import promote, summary_of

MODELS = {
    "old": summary_model(),
    "new": summary_model(seed=1),
    "damaged": summary_model(seed=2),
    "reordered": summary_of(*reversed(SHOPS.ids)),
    "cards": card_model(),
}
EVENTS = {"summaries": summaries(20), "transactions": transactions(20), "junk": [{}] * 20, "none": []}


def started(folder, ran=None, events="none"):
    """The name of the model that a worker starts with, and its count of refusals."""
    history = GroupHistory(ran and MODELS[ran].hash, [json.dumps(event).encode() for event in EVENTS[events]])
    monitor = Monitor()
    live = Models(folder, None, Scorer, monitor, lambda: history).scorer.model
    [name] = (name for name, model in MODELS.items() if model.hash == live.hash)
    return name, monitor.metrics.registry.get_sample_value("fraudscore_model_refusals_total")


@pytest.mark.parametrize(
    ("promoted", "ran", "events", "wanted"),
    [
        ("old new", "old", "summaries", "new"),
        ("old damaged", None, "none", "old"),
        ("old new damaged", "old", "summaries", "new"),
        ("old damaged", "damaged", "summaries", "old"),
        ("old damaged reordered", "damaged", "summaries", "old"),
        ("old reordered", "old", "summaries", "old"),
        ("old reordered cards", "old", "none", "old"),
        ("old cards", "old", "junk", "old"),
        ("old cards", None, "summaries", "old"),  # The offsets name no model.
        ("old cards", "old", "transactions", "cards"),  # The producers changed too.
        ("old reordered", "reordered", "summaries", "reordered"),
        ("old reordered", None, "none", "reordered"),  # A new group.
    ],
)
def test_a_worker_starts_with_the_last_good_model(tmp_path, promoted, ran, events, wanted):
    for name in promoted.split():
        promote(tmp_path, MODELS[name], damage=name == "damaged")
    assert started(tmp_path, ran, events) == (wanted, wanted != promoted.split()[-1])


@pytest.mark.parametrize("damage", [lambda path: path.write_text("{"), lambda path: path.unlink()])
def test_without_a_pointer_only_the_groups_word_is_taken(tmp_path, damage):
    promote(tmp_path, MODELS["old"])
    with Registry(tmp_path).locked() as registry:
        registry.add(MODELS["new"])
    damage(tmp_path / "current.json")
    assert started(tmp_path, "old", "summaries") == ("old", 1)
    with pytest.raises(ModelError, match=r"promote"):
        started(tmp_path, None, "summaries")


def test_a_restarted_worker_goes_on_with_the_model_that_its_group_ran(pipeline, tmp_path):
    events = summaries(400)
    promote(registry := tmp_path / "registry", MODELS["old"])
    troubles = [
        lambda: None,
        lambda: promote(registry, MODELS["reordered"]),
        lambda: promote(registry, MODELS["damaged"], damage=True),
        lambda: (registry / "current.json").write_text(""),
    ]
    for done, trouble in enumerate(troubles):
        trouble()
        with pipeline.worker(registry) as worker:
            pipeline.send(events[done * 100 :][:100])
            verdicts = pipeline.verdicts(done * 100 + 100)
            assert worker.metric("model_refused") == worker.metric("model_refusals_total") == bool(done)
            assert (f"kept {MODELS['old'].hash}" in worker.log) == bool(done)
    assert verdicts == expected(MODELS["old"], events)

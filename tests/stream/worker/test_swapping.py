"""Changing the model of a running worker."""

import json

import msgspec
import numpy as np
import pytest

from fraudscore.model.decision.baseline import Baseline
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.events.locations import Locations
from fraudscore.model.features.kinds import Columns, FeaturesKind, SummaryKind
from fraudscore.model.storage.pointer import write_pointer
from fraudscore.model.storage.registry import Registry
from fraudscore.stream.worker.models.choice import mismatch
from tests.stream.worker.running import (
    SHOPS,
    card_model,
    expected,
    model_of,
    summaries,
    summary_model,
    transactions,
)


def promote(folder, model, damage=False):
    with Registry(folder).locked() as registry:
        entry = registry.add(model)
        if damage:
            whole = entry.path.read_bytes()
            entry.path.unlink()
            entry.path.write_bytes(whole[:100])
        pointer = registry.pointer()
        promoted = [*pointer.promoted, entry.path.name]
        write_pointer(msgspec.structs.replace(pointer, promoted=promoted), folder / "current.json")


def test_a_promoted_model_is_taken_up_and_a_bad_one_refused(pipeline, saved, tmp_path):
    old, new, events = card_model(), card_model(clusters=(0, 1, 2, 0)), transactions(1500)
    promote(registry := tmp_path / "registry", old)
    with pipeline.worker(registry, "--shadow", saved(new)) as worker:
        pipeline.send(events[:500], "card")
        pipeline.verdicts(500)
        for count, (model, damage) in enumerate([(summary_model(), False), (new, True)], 1):
            promote(registry, model, damage)
            worker.until(lambda count=count: worker.metric("model_refusals_total") == count)
        pipeline.send(events[500:1000], "card")
        pipeline.verdicts(1000)
        promote(registry, new)
        worker.says(f"(model {new.hash})\n")
        assert worker.metric("model_refused") == 0
        pipeline.send(events[1000:], "card")
        verdicts = pipeline.verdicts(1500)
        disagreements = worker.metric("shadow_disagreements_total")
    before, after = expected(old, events[:1000]), expected(new, events)
    assert verdicts == after | before
    assert disagreements == sum(before[id]["verdict"] != after[id]["verdict"] for id in before) > 0


def summary_of(*ids):
    locations = Locations(ids, np.zeros((len(ids), 2)))
    return model_of(SummaryKind(locations, np.zeros(len(ids), np.int64)))


def features_of(*names):
    return model_of(FeaturesKind(columns=Columns(numeric=names, required=names)))


def trained_on(typical_amount):
    spread = Baseline.of(np.zeros((1, 3)), np.zeros(1), np.array([typical_amount], float))
    return msgspec.structs.replace(summary_model(), spread=spread)


SPARSE = [{"id": 1, "amounts": {"m1": 5}}]
TOKENS = [event | {"token": "other"} for event in transactions(3)]
BOTH = [{"id": 1, "features": {"a": 1, "b": 2}}]


@pytest.mark.parametrize(
    ("live", "new", "events", "fault"),
    [
        (summary_model(), summary_model(seed=1), [], None),
        (summary_model(), summary_of(*reversed(SHOPS.ids)), summaries(3), "another order"),
        (summary_model(), summary_of(*SHOPS.ids, "new"), summaries(3), "wrong_length"),
        (summary_model(), summary_of(*SHOPS.ids, "new"), SPARSE, None),
        (summary_model(), msgspec.structs.replace(summary_model(), minor_units=True), SPARSE, "units"),
        (features_of("a"), features_of("a", "b"), [], "no event has come"),
        (features_of("a"), features_of("a", "b"), BOTH, None),
        (features_of("a"), features_of("a", "c"), BOTH, "`c` is missing"),
        (card_model(), msgspec.structs.replace(card_model(), fields={"card": "token"}), TOKENS, "card"),
        (card_model(), msgspec.structs.replace(card_model(), fields={"card": "token"}), [], "no event"),
        (trained_on(5), trained_on(500), SPARSE * 40, "100 times smaller"),
        (trained_on(500), trained_on(400), SPARSE * 40, None),
    ],
)
def test_a_model_must_fit_the_stream(live, new, events, fault):
    found = mismatch(Scorer(live), Scorer(new), [json.dumps(event).encode() for event in events])
    assert found is None if fault is None else fault in found

"""Store samples of today's formats: `python -m tests.formats.make_samples tests/formats/vN`.

Run it once for each new format version. The samples of a released version never change.
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from fraudscore.files import read_messages
from fraudscore.model import Scorer
from fraudscore.model.features.cards.changelog import StoredCardState
from fraudscore.model.features.entities.state import EntityState
from fraudscore.model.storage.list_editing import Entries, ListEditor
from fraudscore.model.storage.registry import Registry
from fraudscore.stream.worker.bookmarks import Bookmark
from fraudscore.trainer.dataset.history import Source, read_history
from fraudscore.trainer.fitting.challengers.catalogue import NAMES
from fraudscore.trainer.fitting.training import train
from fraudscore.trainer.settings import Settings
from fraudscore.trainer.simulation.payments import Scenario, simulate

RULES = '[[rule]]\nname = "large"\nverdict = "fraud"\nwhen.{field}.above = {bound}\n'
CARD_RULE = '[[rule]]\nname = "watched"\nverdict = "fraud"\nwhen.card.in = ["{card}"]\n'
SECRET = "the secret of the stored samples"
LISTED = "c7"
BOOKMARK = Bookmark(topic_id="0" * 32, offset=1200, exact=True, live_from=200)
SCORED = 12
REMEMBERED = 300


def cases(folder):
    """Simulated data, and the settings to train on it."""
    simulated = simulate(
        Scenario(rows=3000, days=40, cards=20, locations=16, fraud_share=0.05, currencies=True, entities=True)
    )
    random = np.random.default_rng(0)
    spend = pl.DataFrame(random.integers(0, 30, (60, 4)), ["a", "b", "c", "d"])
    tables = {
        "transactions": simulated.transactions,
        "locations": simulated.locations,
        "rates": simulated.rates,
        "spend": spend.with_columns(label=(pl.col("a") + pl.col("b") > 35).cast(int)),
        "places": pl.DataFrame({"location": spend.columns, "x": [0, 1, 8, 9], "y": [0, 0, 3, 3]}),
    }
    paths = {name: folder / f"{name}.csv" for name in tables}
    for name, table in tables.items():
        table.write_csv(paths[name])
    watched = CARD_RULE.format(card=simulated.transactions["card"][-1])
    (folder / "amount.toml").write_text(RULES.format(field="amount", bound=60) + watched)
    (folder / "a.toml").write_text(RULES.format(field="a", bound=20))
    source = Source(paths["transactions"], locations=paths["locations"], rates=paths["rates"])
    yield (
        source,
        Settings(k=3, rounds=40, depth=3, threshold=0.02, block_threshold=0.9, rules=folder / "amount.toml"),
    )
    for algorithm in ("classic", "adaboost"):
        yield Source(paths["spend"], locations=paths["places"]), Settings(k=2, rounds=5, algorithm=algorithm)
    for name in NAMES:
        yield (
            Source(paths["spend"]),
            Settings(detector=name, rules=folder / "a.toml" if name == "rules" else None),
        )


def admitted(cards, events):
    """Entity state is not stored, so the events see only each other there."""
    entities = EntityState()
    entities.observe(events)
    return replace(cards.admit(events), entities=entities)


def main(target):
    with tempfile.TemporaryDirectory() as folder, Registry(target / "registry").locked() as registry:
        for source, settings in cases(Path(folder)):
            model = train(read_history(source), settings)
            entry = registry.add(model)
            registry.promote(entry, model.policy.rules)
            values = [value for batch in read_messages(Source(source.data), model) for value in batch.values]
            scorer, history = Scorer(model), None
            events = scorer.decode(values[-SCORED:])
            if model.kind.keeps_cards:
                cards, records = StoredCardState(), []
                for half in np.array_split(np.array(values[-REMEMBERED:-SCORED], object), 2):
                    cards.admit(scorer.decode(half.tolist()))
                    records += cards.changes()
                (target / "card-state.msgpack").write_bytes(msgspec.msgpack.encode(records))
                history = admitted(cards, events)
            (target / f"{entry.number}-events.jsonl").write_bytes(b"\n".join([*values[-SCORED:], b""]))
            (target / f"{entry.number}-verdicts.jsonl").write_bytes(
                scorer.score(events, history).json_lines()
            )
    ListEditor(Registry(target / "registry"), "stolen").add(Entries.of([LISTED]), note="a sample")
    (target / "bookmark.json").write_bytes(msgspec.json.encode(BOOKMARK))
    (target / "registry" / "lock").unlink(missing_ok=True)


if __name__ == "__main__":
    os.environ["FRAUDSCORE_SECRET"] = SECRET
    main(Path(sys.argv[1]))

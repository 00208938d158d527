"""Small models and events, and real workers to give them to."""

import json
import random

import numpy as np

from fraudscore.model.decision.model import Model
from fraudscore.model.decision.policy import Policy
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.detectors.stumps import Stumps
from fraudscore.model.events.locations import Locations
from fraudscore.model.features.cards.state import CardState
from fraudscore.model.features.kinds import SummaryKind
from fraudscore.model.features.transaction import TransactionKind
from tests.faults import process
from tests.kafka import clients
from tests.model.features.cards.plain import NOTHING_KNOWN

SHOPS = Locations(("m0", "m1", "m2", "m3"), np.array([[0.0, 0], [0, 1], [5, 5], [9, 9]]))


def model_of(kind, seed=0):
    """Many stumps on every feature, so that any slip in a card's history changes its score."""
    chance, width = np.random.default_rng(seed), len(kind.names)
    count = 40 * width
    below, above, missing = chance.normal(0, 0.05, (3, count))
    stumps = Stumps(
        width, np.arange(count) % width, np.exp(chance.uniform(0, 9, count)), below, above, missing
    )
    return Model(kind=kind, detector=stumps, policy=Policy(0.5))


def summary_model(seed=0):
    return model_of(SummaryKind(SHOPS, np.array([0, 0, 1, 2])), seed)


def card_model(clusters=(0, 0, 1, 1)):
    return model_of(TransactionKind(NOTHING_KNOWN, SHOPS, np.array(clusters)))


def summaries(count, first=0):
    amounts = np.random.default_rng(first).integers(0, 100, (count, 4)).tolist()
    return [{"id": f"e{first + row}", "amounts": spend} for row, spend in enumerate(amounts)]


def transactions(count, cards=40):
    chance = random.Random(1)
    return [
        {
            "id": f"t{row}",
            "card": f"c{chance.randrange(cards)}",
            "time": 1_772_000_000 + row * 600,
            "location": chance.choice(SHOPS.ids),
            "amount": chance.randrange(1, 20_000) / 100,
        }
        for row in range(count)
    ]


def expected(model, events, first=0):
    """The verdicts, from the row `first` on, of one undisturbed pass with no Kafka."""
    scorer = Scorer(model)
    batch = scorer.decode([json.dumps(event).encode() for event in events])
    lines = scorer.score(batch, CardState().admit(batch) if batch.transactions else None).json_lines()
    return {verdict["id"]: verdict for verdict in map(json.loads, lines.splitlines()[first:])}


class Pipeline:
    """An input topic, and names for the rest."""

    def __init__(self, broker, new_topic, folder, partitions):
        self.broker, self.folder = broker, folder
        self.input = new_topic("events", partitions)
        self.output, self.dead_letter, self.group = (
            new_topic(name, None) for name in ("out", "dead", "group")
        )

    def arguments(self):
        names = ["broker", "input", "output", "dead_letter", "group"]
        return [word for name in names for word in (f"--{name.replace('_', '-')}", getattr(self, name))]

    def worker(self, model, *options, **more):
        return Worker(self.folder, [model, *self.arguments(), *options], **more)

    def send(self, events, key="id", **options):
        records = [(str(event[key]), json.dumps(event)) for event in events]
        clients.produce(self.broker, self.input, records, **options)

    def messages(self, count):
        return clients.read_committed(self.broker, self.output, count)

    def verdicts(self, count):
        """By id, having checked that none is there twice."""
        found = [json.loads(message.value()) for message in self.messages(count)]
        assert len({verdict["id"] for verdict in found}) == len(found)
        return {verdict["id"]: verdict for verdict in found}

    def dead_letters(self, count=0):
        return clients.read_committed(self.broker, self.dead_letter, count)


class Worker(process.Worker):
    """Leaving the block stops it with SIGTERM, and checks that it ended well."""

    def __init__(self, folder, arguments, **options):
        super().__init__(
            ["fraudscore.cli", "worker", *arguments], folder / f"{clients.unique()}.log", **options
        )

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        try:
            assert failure or self.process.returncode is not None or self.stop() == 0
            assert failure or "Traceback" not in self.log
        finally:
            self.kill()
            print(self.log)

    def until(self, condition):
        def met():
            running, result = self.running, condition()
            assert result or running, "the worker has ended"
            return result

        return process.wait_for(met, "the worker")

    def says(self, text):
        self.until(lambda: text in self.log)

    def metric(self, name, **labels):
        return super().metric(f"fraudscore_{name}", **labels)

    def ready(self):
        self.until(lambda: self.metric("ready"))

"""Seeded, simulated events, a model for them, and what an undisturbed run makes of each."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from msgspec import structs
from xxhash import xxh3_64_intdigest

from fraudscore.model.decision.baseline import Baseline
from fraudscore.model.decision.model import Model, Provenance
from fraudscore.model.decision.policy import Policy
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.detectors.stumps import Stumps
from fraudscore.model.events.locations import Locations
from fraudscore.model.features.cards.state import CardState
from fraudscore.model.features.entities.windows import SETTLING
from fraudscore.model.features.kinds import Columns, SummaryKind
from fraudscore.model.features.transaction import TransactionKind
from fraudscore.model.storage.model_file import save
from tests.faults.process import SECRET
from tests.model.features.cards.plain import NOTHING_KNOWN

BAD_KEY = b"bad-"
BAD_SHARE = 0.005
GARBAGE = (
    None,
    f'{{"id": 1, "card": "{SECRET}'.encode(),
    b"\xff\x00" + SECRET.encode(),
    f'{{"note": "{SECRET}"}}'.encode(),
    b'{"id": 1, "a": ' + b"[" * 200 + b"]" * 200 + b"}",
)
LOCATIONS = 21
START_MS = 1_767_225_600_000
DAY_MS = 86_400_000
NO_FRAUD_YET = structs.replace(NOTHING_KNOWN, as_of=START_MS)
_CHUNK = 100_000


def digest(key, value):
    return xxh3_64_intdigest(b"%b\n%b" % (key, value))


def letter_digest(key, value, reason):
    return xxh3_64_intdigest(repr((key, value, str(reason))).encode())


@dataclass(frozen=True)
class Workload:
    """An event's id is its row. `expected` holds the digest of its verdict or dead letter."""

    model: Path
    events: pl.DataFrame
    expected: np.ndarray
    burst: int = 0  # If set, each run of this many events must be in the topic before the next is sent.

    def __len__(self):
        return len(self.expected)

    def records(self, start, stop):
        for part in self.events[start:stop].iter_slices(_CHUNK):
            yield from zip(part["key"].to_list(), part["value"].to_list(), strict=True)


def summaries(folder, count, seed=0, cards=200):
    random = np.random.default_rng(seed)
    # Drawn from a pool, so that ten million of them are quick to make.
    pool = random.integers(0, 500, (20_000, LOCATIONS)) * (random.random((20_000, LOCATIONS)) < 0.5)
    amounts = pl.Series([str(row) for row in pool.tolist()]).gather(random.integers(0, len(pool), count))
    table = pl.DataFrame({"card": random.integers(0, cards, count), "amounts": amounts})
    value = pl.format('{{"id":{},"amounts":{}}}', "id", "amounts")
    return _finish(folder, SummaryKind(*_places(random)), table, value, random)


def transactions(folder, count, seed=0, cards=500, days=60, cards_last_days=None):
    """In time order. With `cards_last_days`, the cards in use give way to new ones over that many days."""
    random = np.random.default_rng(seed)
    elapsed = np.sort(random.integers(0, days * DAY_MS, count))
    retired = elapsed * cards // (cards_last_days * DAY_MS) if cards_last_days else 0
    columns = {
        "card": random.integers(0, cards, count) + retired,
        "time": START_MS + elapsed,
        "location": random.integers(0, LOCATIONS + 3, count),
        "amount": random.lognormal(3.5, 1, count).round(2),
    }
    template = '{{"id":{},"card":"{}","time":{},"location":{},"amount":{}}}'
    value = pl.format(template, "id", "key", "time", "location", "amount")
    return _finish(
        folder, TransactionKind(NO_FRAUD_YET, *_places(random)), pl.DataFrame(columns), value, random
    )


def entities(folder, count, seed=0, cards=500, days=30, burst=50):
    """Cards that share addresses, devices and emails.

    The feed is far quicker than the events' own time. To keep to the time rule it comes in bursts, each too
    short for its events to see one another. Many bursts follow the last one within seconds.
    """
    random, bursts = np.random.default_rng(seed), -(-count // burst)
    pauses = SETTLING + random.exponential(2 * days * DAY_MS / bursts, bursts) * random.integers(0, 2, bursts)
    card = random.integers(0, cards, count)
    columns = {
        "card": card,
        "time": START_MS
        + (pauses.astype(np.int64).cumsum().repeat(burst)[:count])
        + np.arange(count) % burst,
        "location": random.integers(0, LOCATIONS + 3, count),
        "amount": random.lognormal(3.5, 1, count).round(2),
        "ip": random.zipf(1.2, count) % (10 * cards),
        "device": card // 2 + random.integers(0, 3, count),
        "email": random.integers(0, cards, count),
    }
    template = '{{"id":{},"card":"{}","time":{},"location":{},"amount":{},'
    template += '"ip":"{}-{}","device":{},"email":"{}@x.example"}}'
    value = pl.format(
        template, "id", "key", "time", "location", "amount", pl.lit(SECRET), "ip", "device", "email"
    )
    kind = TransactionKind(
        NO_FRAUD_YET, *_places(random), columns=Columns(entities=("device", "email", "ip"))
    )
    return replace(_finish(folder, kind, pl.DataFrame(columns), value, random), burst=burst)


def _places(random):
    return Locations(tuple(map(str, range(LOCATIONS))), random.random((LOCATIONS, 2))), np.arange(
        LOCATIONS
    ) % 5


def _finish(folder, kind, table, value, random):
    table = table.with_row_index("id").with_columns(key=pl.format(f"{SECRET}{{}}", "card"))
    events = table.select(pl.col("key").cast(pl.Binary), value=value.cast(pl.Binary))
    model = _sensitive_model(kind, events["value"][:50_000].to_list(), random)
    save(model, folder / "model.joblib")
    parts, expected = [], []
    scorer, cards = Scorer(model), CardState()
    for number, part in enumerate(events.iter_slices(_CHUNK)):
        keys, values = part["key"].to_list(), part["value"].to_list()
        for row in np.flatnonzero(random.random(len(part)) < BAD_SHARE).tolist():
            keys[row], values[row] = b"%b%d" % (BAD_KEY, number * _CHUNK + row), GARBAGE[row % len(GARBAGE)]
        parts.append(pl.DataFrame({"key": keys, "value": values}, schema=events.schema))
        expected.append(_undisturbed(scorer, cards, keys, values))
    return Workload(folder / "model.joblib", pl.concat(parts), np.concatenate(expected))


def _undisturbed(scorer, cards, keys, values):
    """By the path of `fraudscore score`: one state, in one process, with no Kafka."""
    events = scorer.decode(values)
    verdicts = scorer.score(events, cards.admit(events) if events.transactions else None)
    digests = np.zeros(len(keys), np.uint64)
    lines = zip(verdicts.rows.tolist(), verdicts.json_lines().splitlines(), strict=True)
    digests[verdicts.rows] = np.array([digest(keys[row], line) for row, line in lines], np.uint64)
    for row, problem in events.problems.items():
        digests[row] = letter_digest(keys[row], values[row], problem.reason)
    return digests


def _sensitive_model(kind, values, random):
    """Stumps at many cuts of every feature, so that one wrong event in a history changes a score."""
    width, cuts = len(kind.names), 30

    def model(thresholds, **details):
        leaves = random.normal(0, 0.05, (3, width * cuts))
        stumps = Stumps(width, np.arange(width).repeat(cuts), thresholds, *leaves)
        return Model(kind=kind, detector=stumps, policy=Policy(0.5), **details)

    draft = Scorer(model(np.zeros(width * cuts)))
    events = draft.decode(values)
    matrix = draft.score(events, CardState().admit(events) if events.transactions else None).features
    fitted = model(np.quantile(np.nan_to_num(matrix), np.linspace(0, 1, cuts), axis=0).T.ravel())
    scores = fitted.predict(matrix)
    return Model(
        kind=kind,
        detector=fitted.detector,
        policy=Policy(float(np.quantile(scores, 0.98))),
        spread=Baseline.of(matrix, scores, kind.amounts(events, fitted.money)),
        provenance=Provenance(trained_at=START_MS),
    )

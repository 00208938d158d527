"""Random streams of transactions, and a plain statement of their features."""

import math
from fractions import Fraction

import numpy as np

from fraudscore.model.events.batch import Events, Problem, Texts, Transactions, fingerprints
from fraudscore.model.events.locations import Locations
from fraudscore.model.events.money import Money
from fraudscore.model.features.cards.known_fraud import DATES, FIGURES, KnownFraud
from fraudscore.model.features.transaction import TransactionKind

HOUR = 3_600_000
DAY = 24 * HOUR
START = 20_000 * DAY
MONEY = Money("EUR", {"GBP": 1.25, "JPY": 0.0078125})
SHOPS = {"a": (0.0, 0.0), "b": (3.0, 4.0), "c": (50.0, 50.0), "d": (100.0, 0.0)}
CLUSTERS = {"a": 0, "b": 0, "c": 1, "d": 2}
NOTHING_KNOWN = KnownFraud(0, np.empty(0, np.uint64), np.empty((0, FIGURES)), np.empty((0, DATES), np.int64))
KIND = TransactionKind(
    NOTHING_KNOWN, Locations(tuple(SHOPS), np.array(list(SHOPS.values()))), np.array(list(CLUSTERS.values()))
)


def row(id, time, amount=10.0, card="c", location="a", at=None, currency=None, bad=False):
    return dict(locals())


def events_of(rows):
    def column(name):
        return [row[name] for row in rows]

    transactions = Transactions(
        cards=fingerprints(column("card")),
        times=np.array(column("time"), np.int64),
        locations=fingerprints(column("location")),
        amounts=np.array(column("amount"), np.float64),
        coordinates=np.array([at or (np.nan, np.nan) for at in column("at")], np.float64).reshape(-1, 2),
    )
    problems = {index: Problem("invalid_field", "time") for index, row in enumerate(rows) if row["bad"]}
    currencies = Texts.of(column("currency"))
    return Events(ids=column("id"), problems=problems, currencies=currencies, transactions=transactions)


def features_of(state, rows, kind=KIND, money=MONEY):
    """The good rows' features."""
    events = events_of(rows)
    return kind.matrix(events, money, state.admit(events))[events.good]


def random_stream(seed, count, cards, days, latest=7 * DAY):
    """With late, repeated, far-future and bad events, refunds, currencies, and unseen and online shops."""
    random = np.random.default_rng(seed)
    rows = []
    for id, time in enumerate(np.sort(random.integers(days * 24, size=count)).tolist()):
        time, luck = START + time * HOUR, random.random()
        if luck < 0.04 and rows:
            again = rows[-random.integers(1, min(len(rows), 5) + 1)]
            rows.append(
                again | {"id": str(again["id"]), "time": time} if luck < 0.02 else again | {"time": time - 1}
            )
            continue
        time -= int(random.integers(latest)) if luck > 0.9 else 0
        location = str(random.choice([*SHOPS, "online", "stall"]))
        has_own = location == "stall" or (location != "online" and random.random() < 0.1)
        rows.append(
            row(
                id,
                time + (4000 * DAY if id % 97 == 50 else 0),
                amount=round(float(random.choice([1, 1, 1, 1, 1, 8, 0, -1]) * random.uniform(1, 50)), 2),
                card=f"c{random.integers(cards)}",
                location=location,
                at=tuple((random.integers(1 << 20, size=2) / 8192).tolist()) if has_own else None,
                currency=random.choice([None, "EUR", "gbp", "826", "JPY"]),
                bad=random.random() < 0.03,
            )
        )
    return rows


def plain_features(rows):
    """Forgets nothing, so it also shows that eviction changes no feature."""
    cards, matrix = {}, []
    for event in rows:
        if event["bad"]:
            continue
        everything = cards.setdefault(event["card"], [])
        near = [at for at, old in enumerate(everything) if -DAY <= event["time"] - old["time"] < 30 * DAY]
        past = everything[near[-256] if len(near) >= 256 else 0 :]
        same = [
            str(old["id"]) == str(event["id"]) and abs(old["time"] - event["time"]) <= 7 * DAY for old in past
        ]
        if any(same):
            past = past[: same.index(True)]
        else:
            everything.append(event)
        matrix.append(_features(event, [old for old in past if 0 <= event["time"] - old["time"] < 30 * DAY]))
    return matrix


def _value(event):
    return Fraction(round(event["amount"] * MONEY.rate(event["currency"] or "EUR") * 10_000), 10_000)


def _position(event):
    return event["at"] or SHOPS.get(event["location"])


def _cluster(event):
    if event["location"] in CLUSTERS or not event["at"]:
        return CLUSTERS.get(event["location"])
    return CLUSTERS[min(SHOPS, key=lambda shop: math.dist(SHOPS[shop], event["at"]))]


def _features(event, past):
    def within(span):
        return [old for old in [*past, event] if event["time"] - old["time"] < span]

    def mean(events):
        return sum(map(_value, events)) / len(events)

    amount, now = _value(event), event["time"]
    purchases = [old for old in past if _value(old) > 0]
    limit = Fraction(5, 2) * mean(purchases) if purchases else 0
    usual = [old for old in purchases if _value(old) <= limit]
    located = sorted((old for old in past if _position(old)), key=lambda old: old["time"])
    features = {
        "amount": amount,
        "card_unusual_amounts_14d": sum(
            _value(old) > limit and now - old["time"] < 14 * DAY for old in purchases
        ),
        "card_count_1h": len(within(HOUR)),
        "card_visits_here_30d": sum(old["location"] == event["location"] for old in past),
        "hour_utc": now // HOUR % 24,
        "weekday_utc": np.datetime64(now, "ms").item().isoweekday(),
        "location_frauds_30d": 0,
        "location_fraud_share_30d": 0,
        "location_fraud_share_7d": 0,
        "location_fraud_run": 0,
    }
    for name, span in {"24h": DAY, "7d": 7 * DAY, "30d": 30 * DAY}.items():
        features |= {f"card_count_{name}": len(within(span)), f"card_mean_{name}": mean(within(span))}
    for name, cluster in {"online": None, "cluster_0": 0, "cluster_1": 1, "cluster_2": 2}.items():
        features[f"{name}_spend_7d"] = sum(_value(old) for old in within(7 * DAY) if _cluster(old) == cluster)
    if past:
        features["seconds_since_last"] = (now - max(old["time"] for old in past)) / 1000
    if purchases:
        here = sum(_value(old) for old in purchases if _cluster(old) == _cluster(event))
        features["card_share_in_this_cluster_30d"] = here / sum(map(_value, purchases))
        features["amount_over_card_mean"] = amount / mean(purchases)
        features["amount_over_card_usual"] = amount / mean(usual)
        recent = [_value(old) for old in purchases if now - old["time"] < 7 * DAY]
        features["card_largest_7d_over_usual"] = max(recent, default=0) / mean(usual)
    if located and _position(event):
        distance = features["distance_from_last"] = math.dist(_position(event), _position(located[-1]))
        features["distance_per_hour"] = distance * HOUR / max(now - located[-1]["time"], 60_000)
    assert set(features) <= set(KIND.names)
    return [float(features.get(name, math.nan)) for name in KIND.names]

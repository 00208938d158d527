"""Random streams of transactions, and a plain statement of their features."""

import math
from fractions import Fraction
from statistics import mean

import numpy as np

from fraudscore.model.events.batch import Events, Problem, Texts, Transactions, fingerprints
from fraudscore.model.events.locations import Locations
from fraudscore.model.events.money import Money
from fraudscore.model.features.columns import Columns
from fraudscore.model.features.transaction import TransactionKind
from fraudscore.model.features.transaction.known_fraud import DATES, FIGURES, KnownFraud

HOUR = 3_600_000
DAY = 24 * HOUR
START = 20_000 * DAY
MONEY = Money("EUR", {"GBP": 1.25, "JPY": 0.0078125})
SHOPS = {"a": (0.0, 0.0), "b": (3.0, 4.0), "c": (50.0, 50.0), "d": (100.0, 0.0)}
CLUSTERS = {"a": 0, "b": 0, "c": 1, "d": 2}
NOTHING_KNOWN = KnownFraud(0, np.empty(0, np.uint64), np.empty((0, FIGURES)), np.empty((0, DATES), np.int64))
MEDIANS = {"trade": {"food": 12.5, "fuel": 40.0, "rare": math.nan}, "channel": {"chip": 20.0, "web": 8.0}}
PLACES = Locations(tuple(SHOPS), np.array(list(SHOPS.values()))), np.array(list(CLUSTERS.values()))
KIND = TransactionKind(
    NOTHING_KNOWN,
    *PLACES,
    columns=Columns(categories={column: tuple(values) for column, values in MEDIANS.items()}),
    feature_set=2,
    medians={column: np.array(list(values.values())) for column, values in MEDIANS.items()},
)


def row(
    id, time, amount=10.0, card="c", location="a", at=None, currency=None, bad=False, trade=None, channel=None
):
    return dict(locals())


def events_of(rows, categories=MEDIANS):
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
    texts = {name: Texts.of(column(name)) for name in categories}
    return Events(
        ids=column("id"), problems=problems, texts=texts, currencies=currencies, transactions=transactions
    )


def features_of(state, rows, kind=KIND, money=MONEY):
    """The good rows' features."""
    events = events_of(rows, kind.columns.categories)
    return kind.matrix(events, money, state.admit(events))[events.good]


def random_stream(seed, count, cards, days, latest=7 * DAY):
    """With late, repeated, far-future and bad events, refunds, currencies, and unseen and online shops."""
    random = np.random.default_rng(seed)
    rows = []
    for id, time in enumerate(np.sort(random.integers(days * 24, size=count)).tolist()):
        time, luck = START + time * HOUR + id % 3 * 300_000, random.random()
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
                trade=random.choice([None, "food", "FOOD", "fuel", "rare", "unseen"]),
                channel=random.choice(["chip", "web"]),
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

    def average(events):
        return sum(map(_value, events)) / len(events)

    amount, now = _value(event), event["time"]
    purchases = [old for old in past if _value(old) > 0]
    limit = Fraction(5, 2) * average(purchases) if purchases else 0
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
        features |= {f"card_count_{name}": len(within(span)), f"card_mean_{name}": average(within(span))}
    for name, cluster in {"online": None, "cluster_0": 0, "cluster_1": 1, "cluster_2": 2}.items():
        features[f"{name}_spend_7d"] = sum(_value(old) for old in within(7 * DAY) if _cluster(old) == cluster)
    if past:
        features["seconds_since_last"] = (now - max(old["time"] for old in past)) / 1000
    if purchases:
        here = sum(_value(old) for old in purchases if _cluster(old) == _cluster(event))
        features["card_share_in_this_cluster_30d"] = here / sum(map(_value, purchases))
        features["amount_over_card_mean"] = amount / average(purchases)
        features["amount_over_card_usual"] = amount / average(usual)
        recent = [_value(old) for old in purchases if now - old["time"] < 7 * DAY]
        features["card_largest_7d_over_usual"] = max(recent, default=0) / average(usual)
    if located and _position(event):
        distance = features["distance_from_last"] = math.dist(_position(event), _position(located[-1]))
        features["distance_per_hour"] = distance * HOUR / max(now - located[-1]["time"], 60_000)
    features |= _sequence(event, past)
    for column in MEDIANS:
        features |= _habits(event, past, column)
    assert set(features) <= set(KIND.names)
    return [float(features.get(name, math.nan)) for name in KIND.names]


def _sequence(event, past):
    def younger(span):
        return [old for old in past if event["time"] - old["time"] < span]

    now, amount, day = event["time"], _value(event), younger(DAY)
    ordinals = ["previous_amount", "second_previous_amount", "third_previous_amount"]
    features = dict(zip(ordinals, map(_value, reversed(past)), strict=False)) | {
        "card_count_10m": len(younger(600_000)) + 1,
        "card_count_here_24h": sum(old["location"] == event["location"] for old in day),
        "card_largest_24h": max(map(_value, day), default=math.nan),
        "card_smallest_24h": min(map(_value, day), default=math.nan),
        "card_spend_24h": amount + sum(map(_value, day)),
        "card_mean_48h": mean(map(_value, [event, *younger(2 * DAY)])),
    }
    for first in 22, 4, 10, 16:
        count = sum((old["time"] // HOUR - first) % 24 < 6 for old in day)
        features[f"card_count_24h_{first:02}_to_{(first + 6) % 24:02}_utc"] = count
    if past:
        features["previous_hour_utc"] = past[-1]["time"] // HOUR % 24
        features["card_share_smaller_30d"] = mean(_value(old) < amount for old in past)
    if len(past) > 1:
        features["seconds_since_second_previous"] = (now - past[-2]["time"]) / 1000
    if ages := [now - old["time"] for old in past if now - old["time"] >= 2 * DAY]:
        features["card_share_at_this_hour"] = mean(min(age % DAY, -age % DAY) < 2 * HOUR for age in ages)
    return features


def _habits(event, past, column):
    def category(event):
        value = (event[column] or "").lower()
        return value if value in MEDIANS[column] else None

    features, mine, its = {}, category(event), category(past[-1]) if past else None
    if its:
        features[f"previous_amount_over_{column}_median"] = _value(past[-1]) / MEDIANS[column][its]
    if not mine:
        return features
    features[column] = list(MEDIANS[column]).index(mine)
    features[f"amount_over_{column}_median"] = _value(event) / MEDIANS[column][mine]
    if its:
        features[f"{column}_as_previous"] = its == mine
    if known := list(filter(category, past)):
        features[f"card_share_same_{column}"] = mean(category(old) == mine for old in known)
    settled = [old for old in known if category(old) == mine and event["time"] - old["time"] >= 2 * DAY]
    if purchases := [_value(old) for old in settled if _value(old) > 0]:
        features[f"amount_over_card_{column}_mean"] = _value(event) / mean(purchases)
    return features

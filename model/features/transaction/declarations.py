"""Each computed feature's name, meaning and sentence, in the groups that are computed together."""

from collections import namedtuple
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fraudscore.model.features.feature import Feature
from fraudscore.model.wording import money, short_number

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_FIRST_PURCHASE = "The card has made no other purchase in 30 days"
_FIRST_PAYMENT = "The card has made no other payment in 30 days"
_FEW_PAYMENTS = "The card has made few payments in 30 days"
_NO_RUN = "This location has no known fraud since its last clean payment"
_NO_JOURNEY = "This payment or the card's earlier ones have no known place"


def _whole(count: float) -> str:
    return f"{count:,.0f}"


def _percent(share: float) -> str:
    return f"{short_number(100 * share)}%"


def _hour(hour: float) -> str:
    return f"{hour:02.0f}:00 and {hour:02.0f}:59"


def _duration(seconds: float) -> str:
    for unit, size in ("days", 86_400), ("hours", 3600), ("minutes", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return "1 second" if round(seconds) == 1 else f"{seconds:.0f} seconds"


def _count(name: str, span: str) -> Feature:
    meaning = f"The card's payments in {span}, with this one"
    return Feature(
        f"card_count_{name}", meaning, f"This is the card's payment number {{value}} in {span}", show=_whole
    )


def _mean(name: str, span: str) -> Feature:
    meaning = f"The card's mean amount in {span}, with this one and with refunds"
    return Feature(
        f"card_mean_{name}", meaning, f"The card's payments average {{value}} in {span}", show=money
    )


def _quarter(first: int) -> Feature:
    last = (first + 6) % 24
    hours = f"between {first:02}:00 and {last:02}:00 UTC"
    return Feature(
        f"card_count_24h_{first:02}_to_{last:02}_utc",
        f"The card's earlier payments in 24 hours that were made {hours}",
        f"The card made {{value}} of its last 24 hours' payments {hours}",
        show=_whole,
    )


# fmt: off
TOTALS = (
    Feature("amount", "The amount. A refund is negative", "Amount is {value}", show=money),
    Feature("amount_over_card_mean", "The amount divided by the card's mean purchase",
            "Amount {amount} is {value} times this card's average", _FIRST_PURCHASE),
    Feature("amount_over_card_usual", "The same, without unusual purchases: those over 2.5 times the mean",
            "Amount {amount} is {value} times this card's usual", _FIRST_PURCHASE),
    Feature("card_largest_7d_over_usual", "The largest purchase in 7 days, divided by that usual amount",
            "The card's largest purchase in 7 days was {value} times its usual", _FIRST_PURCHASE),
    Feature("card_unusual_amounts_14d", "The number of unusual purchases in 14 days",
            "{value} of the card's purchases in 14 days had an unusually large amount", show=_whole),
    _count("1h", "an hour"), _count("24h", "24 hours"), _count("7d", "7 days"), _count("30d", "30 days"),
    _mean("24h", "24 hours"), _mean("7d", "7 days"), _mean("30d", "30 days"),
    Feature("card_visits_here_30d", "The card's earlier payments at this location",
            "The card made {value} of its earlier payments in 30 days here", show=_whole),
    Feature("seconds_since_last", "The time since the card's last payment",
            "The card's last payment was {value} earlier", _FIRST_PAYMENT, _duration),
    Feature("hour_utc", "The hour in UTC, from 0 to 23",
            "It was made between {value} UTC", show=_hour, calendar=True),
    Feature("weekday_utc", "The day in UTC, from 1 (Monday) to 7",
            "It was made on a {value} (UTC)", show=lambda day: _WEEKDAYS[int(day - 1) % 7], calendar=True),
)

KNOWN_FRAUD = (
    Feature("location_frauds_30d", "The number of frauds reported in 30 days",
            "{value} of this location's payments were reported as fraud in 30 days", show=_whole),
    Feature("location_fraud_share_30d", "Their share of the labels that arrived in 30 days",
            "{value} of this location's labels in 30 days were fraud", show=_percent),
    Feature("location_fraud_share_7d", "The same in 7 days",
            "{value} of this location's labels in 7 days were fraud", show=_percent),
    Feature("location_fraud_run", "The run's length",
            "This location's run of frauds since its last clean payment is {value} long", show=_whole),
    Feature("location_fraud_run_least_amount", "Its smallest amount. Large ones alone point to stolen cards",
            "The smallest fraud in this location's current run was {value}", _NO_RUN, money),
    Feature("location_fraud_run_days", "Days since its first fraud",
            "This location's run of frauds began {value} days earlier", _NO_RUN),
    Feature("location_days_since_clean", "Days since the clean payment before it",
            "This location's last payment known to be clean was {value} days earlier",
            "This location has no run of frauds that follows a clean payment"),
)

QUARTERS = tuple(map(_quarter, (22, 4, 10, 16)))
SEQUENCE = (
    Feature("previous_amount", "The amount of the card's previous payment",
            "The card's previous payment was {value}", _FIRST_PAYMENT, money),
    Feature("second_previous_amount", "That of the one before",
            "The card's payment before last was {value}", _FEW_PAYMENTS, money),
    Feature("third_previous_amount", "That of the one before that",
            "The card's third most recent payment was {value}", _FEW_PAYMENTS, money),
    Feature("previous_hour_utc", "The previous payment's hour",
            "The card's previous payment was between {value} UTC", _FIRST_PAYMENT, _hour, calendar=True),
    Feature("seconds_since_second_previous", "The time since the payment before it",
            "This is the card's third payment in {value}", _FEW_PAYMENTS, _duration),
    _count("10m", "10 minutes"),
    Feature("card_count_here_24h", "The card's earlier payments at this location in 24 hours",
            "The card made {value} of its last 24 hours' payments here", show=_whole),
    Feature("card_largest_24h", "Its largest earlier amount in 24 hours",
            "The card's largest earlier payment in 24 hours was {value}",
            "The card has made no other payment in 24 hours", money),
    Feature("card_smallest_24h", "Its smallest. A thief often tries a card with a small one",
            "The card's smallest earlier payment in 24 hours was {value}",
            "The card has made no other payment in 24 hours", money),
    Feature("card_spend_24h", "Its total in 24 hours, with this payment",
            "The card has spent {value} in 24 hours", show=money),
    _mean("48h", "48 hours"),
    *QUARTERS,
    Feature("card_share_smaller_30d", "The share of its earlier payments that were smaller",
            "Amount {amount} is above {value} of the card's payments in 30 days", _FIRST_PAYMENT, _percent),
    Feature("card_share_at_this_hour", "The share of its settled payments near this time of day",
            "The card makes {value} of its payments at about this time of day",
            "The card has no history from before the last 48 hours", _percent, calendar=True),
)

# There is one of each for a category column, whose name takes the place of COLUMN.
CATEGORY = (
    Feature("amount_over_COLUMN_median", "The amount divided by this value's median purchase in training",
            "Amount {amount} is {value} times the usual for this COLUMN", "This COLUMN is missing or rare"),
    Feature("previous_amount_over_COLUMN_median", "The same for the card's previous payment",
            "The card's previous payment was {value} times the usual for its COLUMN",
            "The card has no previous payment with a familiar COLUMN"),
    Feature("amount_over_card_COLUMN_mean", "The same, by the card's mean settled purchase with this value",
            "Amount {amount} is {value} times this card's average for this COLUMN",
            "The card has no purchase with this COLUMN from before the last 48 hours"),
    Feature("card_share_same_COLUMN", "The share of the card's earlier payments that had this value",
            "{value} of the card's payments in 30 days had this COLUMN",
            "This payment or the card's earlier ones have no familiar COLUMN", _percent),
    Feature("COLUMN_as_previous", "1 if the previous payment had this value, and 0 if it had another",
            "The card's previous payment had {value} COLUMN",
            "This payment or the card's previous one has no familiar COLUMN",
            lambda same: "the same" if same else "another"),
)

LOCAL_HOUR = Feature("hour_local", "The hour by the time's own offset, or else by longitude",
                     "It was made between {value} local time", "Its local time is unknown",
                     _hour, calendar=True)

TRAVEL_ON_EARTH = (
    Feature("km_from_last", "The distance from the card's last payment that had coordinates",
            "It was made {value} km from the card's last payment", _NO_JOURNEY),
    Feature("km_per_hour", "The speed of that journey, which takes at least a minute",
            "The card would have travelled at {value} km/h from its last payment", _NO_JOURNEY),
)
TRAVEL_ON_PLANE = (
    Feature("distance_from_last", "The same distance, with plane coordinates",
            "It was made at a distance of {value} from the card's last payment", _NO_JOURNEY),
    Feature("distance_per_hour", "The same speed, with plane coordinates",
            "The card would have covered a distance of {value} an hour from its last payment", _NO_JOURNEY),
)

CLUSTERS = (
    Feature("card_share_in_this_cluster_30d", "The share of its spend in this cluster, or online",
            "The card made {value} of its spend in 30 days in this area", _FIRST_PURCHASE, _percent),
    Feature("online_spend_7d", "The card's spend in 7 days at locations without coordinates",
            "The card spent {value} online in 7 days", show=money),
)
# fmt: on


def cluster_spend(cluster: int | str) -> Feature:
    return Feature(
        f"cluster_{cluster}_spend_7d",
        f"The card's spend in 7 days in cluster {cluster}",
        f"The card spent {{value}} in area {cluster} in 7 days",
        show=money,
    )


def of_category(column: str) -> list[Feature]:
    literal = column.replace("{", "{{").replace("}", "}}")
    return [
        replace(
            feature,
            name=feature.name.replace("COLUMN", column),
            sentence=feature.sentence.replace("COLUMN", literal),
            if_missing=feature.if_missing.replace("COLUMN", column),
        )
        for feature in CATEGORY
    ]


def positions(group: Sequence[Feature]) -> Any:
    """Each feature's place in its group as an attribute, which a kernel compiles to a constant."""
    return namedtuple("Positions", [feature.name for feature in group])(*range(len(group)))

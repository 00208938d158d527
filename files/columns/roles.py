"""Which column plays which role: as the user says, or by a well-known name where there is no doubt."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache

from fraudscore.files.names import Header, listed, plain
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.events.fields import ROLES
from fraudscore.model.events.readings.reading import Reading, readings_of
from fraudscore.model.wording import printable

Names = Mapping[str, str]

KNOWN_NAMES: Names = {
    "id": "transaction_id tx_id txn_id trans_id trans_num event_id | payment_id",
    "card": "card_id card_number card_no card_num card_token card_hash cc_num pan"
    " | card_fingerprint | customer_id account_id account_number | customer account user_id client_id"
    " | card1 name_orig shopper_reference",
    "time": "timestamp datetime tx_datetime tx_time txn_time trans_date_trans_time transaction_time"
    " transaction_datetime event_time | transaction_ts transaction_timestamp | unix_time created_at ts"
    " | created | date transaction_date tx_date trans_date | transaction_dt step"
    " | timestamp_utc created_utc created_date_utc creation_date",
    "location": "location_id terminal_id terminal | merchant_id merchant store_id store shop_id shop"
    " | merchant_name | name_dest",
    "amount": "amt tx_amount txn_amount trans_amount transaction_amount transaction_amt",
    "currency": "currency_code ccy tx_currency transaction_currency",
    "latitude": "merch_lat merchant_lat merchant_latitude terminal_latitude | lat | x x_terminal_id",
    "longitude": "merch_long merch_lon merchant_lon merchant_long merchant_longitude terminal_longitude"
    " | lon long lng | y y_terminal_id",
    "label": "class is_fraud fraud tx_fraud fraud_flag fraud_label fraudulent is_fraudulent"
    " | target is_chargeback outcome",
    "label_time": "label_date labelled_at labeled_at known_at time_known chargeback_date chargeback_time"
    " | reported_at report_date reviewed_at review_date",
}
"""For each role, its usual names. A bar divides likelier names from less likely ones."""

NAMED_LIKE_AN_ID = "named like an id"

_ID_WORDS = {"id", "uuid", "guid", "index", "idx", "row", "rownum", "rowid", "unnamed", "ref", "reference"}
_COORDINATE_WORDS = {"lat", "latitude", "lon", "lng", "longitude"}
_LABEL_WORDS = {"label", "fraud", "fraudulent", "chargeback", "chargebacks", "verdict"}


def check_roles(fields: Iterable[str]) -> None:
    if unknown := [role for role in fields if role not in ROLES]:
        raise UsageError(f"--field: {listed(unknown)} is not a role; the roles are {', '.join(ROLES)}")


def find_role(header: Header, role: str, place: str, known: Names = KNOWN_NAMES) -> str | None:
    """The column with the role's own name, or else the likeliest of its usual names."""
    for tier in (role, *known.get(role, "").split("|")):
        names = set(map(plain, tier.split()))
        found = [column for column in header.names if plain(column) in names]
        if len(found) > 1:
            raise FraudscoreError(
                f"{place}: the {role} could be in any of the columns {listed(found)}; "
                f"choose one, as in --field {role}={printable(found[0])}"
            )
        if found:
            return found[0]
    return None


def find_roles(
    header: Header, roles: Iterable[str], place: str, named: Iterable[Names] = (), known: Names = KNOWN_NAMES
) -> dict[str, str]:
    """A column for each of `roles` that has one. `named` holds names to try first, best first."""
    found: dict[str, str] = {}
    roles = list(roles)
    for names in named:
        for role in roles:
            column = header.find(names[role]) if role in names and role not in found else None
            if column is not None and column not in found.values():
                found[role] = column
    free = Header(name for name in header.names if name not in found.values())
    for role in roles:
        if role not in found and (column := find_role(free, role, place, known)) is not None:
            found[role] = column
    return {role: found[role] for role in roles if role in found}


def find_reading(header: Header, role: str, named: Iterable[Names], sparse: bool = False) -> Reading | None:
    """The first of the role's readings whose columns are there, under the header's spellings."""
    for reading in readings_of(role, [names[role] for names in named if role in names]):
        if not reading.method and len(reading.parts) > 1 and str(reading) in header.names:
            return Reading((str(reading),))
        found = {part: header.find(part) for part in reading.parts}
        # In JSON, a part that may be empty may be absent.
        spare = {reading.type, reading.zone, *(reading.parts if reading.method == "net" else ())}
        if any(found.values()) and all(at or (sparse and part in spare) for part, at in found.items()):
            return Reading(tuple(at or part for part, at in found.items()), reading.method)
    return None


def missing_role(role: str, header: Header, place: str) -> FraudscoreError:
    return FraudscoreError(
        f"{place} has no column for the {role}; name it with --field {role}=NAME. Its columns are {header}"
    )


def words_in(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


@lru_cache(maxsize=1 << 16)
def suspect_name(name: str) -> str | None:
    """Why a column with this name shouldn't become a feature unasked, if there is a reason."""
    words = words_in(name)
    if _LABEL_WORDS.intersection(words) or is_known_as(name, "label", "label_time"):
        return "may give the label away"
    if (words and words[-1] in _ID_WORDS and (len(words) == 1 or words[-1] != "index")) or (
        is_known_as(name, "id", "card") or plain(name) in ("rownumber", "rowindex", "indexlevel0", "level0")
    ):
        return NAMED_LIKE_AN_ID
    return None


def no_quantity(name: str) -> str | None:
    """Why a transaction's numbers under this name aren't worth trying as a feature, if there is a reason."""
    if is_known_as(name, "latitude", "longitude") or _COORDINATE_WORDS.intersection(words_in(name)[-1:]):
        return "coordinates"
    if is_known_as(name, "time") or plain(name) in (
        "year",
        "month",
        "day",
        "hour",
        "minute",
        "second",
        "week",
    ):
        return "part of the time"
    return NAMED_LIKE_AN_ID if is_known_as(name, "location") else None


def is_known_as(name: str, *roles: str) -> bool:
    return any(plain(name) in _plain_names(role) for role in roles)


@cache
def _plain_names(role: str) -> set[str]:
    return set(map(plain, [role, *KNOWN_NAMES[role].replace("|", " ").split()]))

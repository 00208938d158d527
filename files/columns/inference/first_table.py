"""What the first table of the training data decides for all: the kind of model, and its readings."""

from dataclasses import replace

from fraudscore.files.columns.inference.cards import possible_cards
from fraudscore.files.columns.inference.readings import READ_ROLES, Inference
from fraudscore.files.columns.inference.sample import Sample
from fraudscore.files.columns.inference.times import dated_columns, require_finest
from fraudscore.files.columns.roles import Names, find_roles, is_known_as
from fraudscore.files.findings import note
from fraudscore.files.names import Header, listed
from fraudscore.files.source import Source
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.locations import Locations
from fraudscore.model.features.kind import Kind


def first_readings(source: Source, sample: Sample, remembered: Names, kind: type[Kind]) -> dict[str, str]:
    roles = READ_ROLES if kind.keeps_cards else ("time",)
    inference = Inference(sample, source.fields, remembered, kind.keeps_cards)
    inferred = inference.readings(roles)
    if kind.keeps_cards and "time" in inference.found and not (source.predecessor or "time" in source.fields):
        require_finest(sample, inference.found["time"])
    # The model must remember that a part was ignored, or scoring would find it again.
    if source.ignore and kind.keeps_cards:
        whole = replace(inference, sample=Sample(sample.table, Header(sample.table.columns)), found={})
        for role, reading in inference.found.items():
            if reading.is_name and _has_more(whole, role):
                inferred[role] = f"plain:{reading}"
    is_open = kind.keeps_cards and not source.predecessor and "location" not in source.fields
    if is_open and not find_roles(sample.header, ["location"], sample.place):
        inferred["location"] = ""
    return inferred


def _has_more(inference: Inference, role: str) -> bool:
    try:
        return bool(inference.readings([role]))
    except FraudscoreError:
        return True


def kind_of(source: Source, sample: Sample, remembered: Names, locations: Locations | None) -> str:
    header, amounts = sample.header, source.fields.get("amounts", "amounts")
    has_location = source.fields.get("location") != "" and find_roles(
        header, ["location"], sample.place, [source.fields]
    )
    summarised = any(name == amounts or name.startswith(f"{amounts}.") for name in header.names)
    other = "summary" if source.locations or locations or summarised else "features"
    if not has_location and (
        other == "summary" or any(name.startswith("features.") for name in header.names)
    ):
        return other
    inference = Inference(sample, source.fields, remembered, of_transactions=True)
    inference.readings(["time", "amount"])
    is_payment = {"time", "amount"} <= inference.found.keys()
    if source.fields.get("card") != "" and (has_location or is_payment):
        is_named = find_roles(header, ["card"], sample.place, [source.fields]) or "card" in source.fields
        if is_named or (is_payment and inference.readings(["card"])):
            return "transaction"
        if is_payment:
            used = [part for reading in inference.found.values() for part in reading.parts]
            _doubt_features(sample.without([*used, *source.fields.values()]), bool(has_location))
    if other == "features" and not (
        is_payment or source.predecessor or "" in map(source.fields.get, READ_ROLES)
    ):
        _doubt_names(sample, {*inference.found, *source.fields})
    return other


def _doubt_names(sample: Sample, found: set[str]) -> None:
    """Dated rows with a card, an amount or a currency are likely payments under names that aren't known."""
    names = sample.header.names
    found |= {role for role in ("card", "currency") if any(is_known_as(name, role) for name in names)}
    if not (dated := dated_columns(sample)) or not (
        missing := [role for role in READ_ROLES if role not in found]
    ):
        return
    if found.isdisjoint(["card", "amount", "currency"]) and not possible_cards(sample.without(dated)):
        return
    text = (
        f"{sample.place} has dates in {listed(dated)}, but no column that is known as the "
        f"{' or '.join(missing)}. If its rows are payments, pass "
        f"{' '.join(f'--field {role}=NAME' for role in missing)} to use the cards' history; if not, "
        "--kind features"
    )
    if missing == ["time"]:
        raise FraudscoreError(text)
    note("no_card", text, warning=True)


def _doubt_features(sample: Sample, has_location: bool) -> None:
    """Without its card's history, a model of payments is far worse, and nothing else would show why."""
    if not (names := possible_cards(sample)):
        return
    advice = f"If the card is in one of {listed(names)}, pass --field card=NAME; if not, --kind features"
    text = f"{sample.place} has times and amounts, but no column that is known as the card. {advice}"
    if has_location:
        raise FraudscoreError(text)
    note("no_card", text, warning=True)

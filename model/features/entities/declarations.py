"""The names, meanings and sentences of an entity's features. None of them shows the entity's value."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from fraudscore.model.features.entities.windows import WINDOWS
from fraudscore.model.features.feature import Feature
from fraudscore.model.wording import money

_SPOKEN = frozendict(zip(WINDOWS, ("a minute", "10 minutes", "an hour", "24 hours"), strict=True))


def _whole(count: float) -> str:
    return f"{count:,.0f}"


def _literal(name: str) -> str:
    return name.replace("{", "{{").replace("}", "}}")


def known_of_entity(name: str, of_location: Iterable[Feature]) -> list[Feature]:
    """An entity's known fraud is told as a location's is."""
    return [
        replace(
            feature,
            name=feature.name.replace("location", name),
            sentence=feature.sentence.replace("location", _literal(name)),
            if_missing=feature.if_missing.replace("location", name),
        )
        for feature in of_location
    ]


def of_entities(names: Sequence[str]) -> list[Feature]:
    """Each one's own, and then the busiest's, by which an attack on one entity teaches about all of them."""
    busiest = [
        Feature(
            f"busiest_entity_over_usual_{window}",
            f"The largest of the entities' `over_usual_{window}`",
            f"One of this payment's entities had {{value}} times its usual payments in {span}",
            "The payment has none of the entities",
        )
        for window, span in _SPOKEN.items()
    ]
    return [feature for name in names for feature in _of_entity(name)] + (busiest if names else [])


def _of_entity(name: str) -> Iterator[Feature]:
    """In the order in which `read_windows` writes them."""
    said, absent = _literal(name), f"The payment has no {name}"

    def count(window: str, span: str) -> Feature:
        meaning = f"The payments with this {name} in {span}, with this one"
        sentence = f"This is payment number {{value}} with this {said} in {span}"
        return Feature(f"{name}_count_{window}", meaning, sentence, absent, _whole)

    for window, span in _SPOKEN.items():
        yield count(window, span)
        sentence = f"This is card number {{value}} with this {said} in {span}"
        yield Feature(f"{name}_cards_{window}", f"Their different cards in {span}", sentence, absent, _whole)
        sentence = f"{{value}} was spent with this {said} in {span}"
        yield Feature(f"{name}_spend_{window}", f"Their total amount in {span}", sentence, absent, money)
        meaning = f"Their number in {span}, divided by one more than is usual for this {name}"
        sentence = f"This {said} had {{value}} times its usual payments in {span}"
        yield Feature(f"{name}_over_usual_{window}", meaning, sentence, absent)
    yield count("7d", "7 days")
    for window, span in ("24h", "24 hours"), ("7d", "7 days"):
        meaning = f"The card's different values of {name} in {span}, with this one"
        sentence = f"This is the card's {said} number {{value}} in {span}"
        yield Feature(f"card_{name}_values_{window}", meaning, sentence, absent, _whole)
    yield Feature(
        f"{name}_new_to_card",
        f"1 if the card has used only other values of {name} in 7 days, and 0 if it has used this one",
        f"This {said} is {{value}} to the card",
        f"This payment, or the card's others in 7 days, had no {name}",
        lambda new: "new" if new else "familiar",
    )

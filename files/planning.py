"""The kind of model that a training table calls for, and its locations, judged from its header."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fraudscore.files.chunks import Origin
from fraudscore.files.headers import Header, listed
from fraudscore.files.layout import Plan
from fraudscore.files.locations import earlier_locations, read_locations
from fraudscore.files.roles import check_roles, find_roles, is_known_as, suspect_name
from fraudscore.files.source import Source
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.events.locations import Locations

log = logging.getLogger(__name__)


def plan_without_model(source: Source, names: list[str], origin: Origin, extras: Sequence[str] = ()) -> Plan:
    """What the table alone shows. Only a Princeton file has its locations in it."""
    check_roles(set(source.fields) - {"amounts"})
    header = Header(names)
    unknown = [name for name in source.ignore if header.find(name) is None]
    if unknown and not source.labels and not origin.sparse:
        raise FraudscoreError(f"--ignore {unknown[0]}: {origin.name} has no such column, only {header}")
    locations = None
    if origin.coordinates is not None:
        locations = Locations(tuple(map(str, range(len(origin.coordinates)))), origin.coordinates)
    kind = source.kind or _kind(source, header.without(source.ignore), origin)
    remembered = source.predecessor.fields if source.predecessor else {}
    locations = locations if kind == "summary" else None
    return Plan(kind, source, remembered, locations=locations, extras=extras, labelled=True)


def _kind(source: Source, header: Header, origin: Origin) -> str:
    if len(find_roles(header, ("card", "location"), origin.name, [source.fields])) == 2:
        return "transaction"
    amounts = source.fields.get("amounts", "amounts")
    summarised = any(name == amounts or name.startswith(f"{amounts}.") for name in header.names)
    return "summary" if source.locations or origin.coordinates is not None or summarised else "features"


def plan_training(source: Source, names: list[str], origin: Origin, extras: Sequence[str]) -> Plan:
    plan = plan_without_model(source, names, origin, extras)
    if plan.kind == "features" or (
        source.locations is None and (plan.kind == "transaction" or plan.locations)
    ):
        return plan
    if source.locations is None:
        if earlier := earlier_locations(source):
            return replace(plan, locations=earlier)
        raise UsageError(f"{origin.name} holds summaries, so pass --locations FILE with their coordinates")
    locations, named = read_locations(source)
    if plan.kind == "transaction":
        return replace(plan, locations=locations)
    if np.isnan(locations.coordinates).any():
        raise FraudscoreError(f"{source.locations}: each location of a summary needs coordinates")

    rest = [name for name in plan.layout(names, origin).rest if not suspect_name(name)]
    if (
        not named
        and len(rest) == len(locations)
        and not (origin.headerless or plan.locations or "amounts" in rest)
    ):
        locations = Locations(tuple(rest), locations.coordinates, locations.geographic)
    if any(
        is_known_as(name, "amount") and name not in locations.index for name in rest
    ) and locations.index.keys().isdisjoint(rest):
        raise FraudscoreError(
            f"{origin.name} seems to hold single transactions; name their columns with --field card=NAME and "
            f"--field location=NAME. Its columns are {Header(names)}"
        )
    plan = replace(plan, locations=locations)
    layout = plan.layout(names, origin)
    used = {*layout.places.values(), *layout.roles.values()}
    if layout.places and (others := [name for name in layout.rest if name not in used]):
        log.info("left out: %s (not among the locations)", listed(others))
    return plan

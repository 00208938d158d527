"""Which columns are entities: things that cards share, such as an address or a device."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fraudscore.files.cells.text import read_text
from fraudscore.files.chunks import Chunk, Origin
from fraudscore.files.formats.table import Table
from fraudscore.files.names import Header, listed, plain
from fraudscore.files.source import Source
from fraudscore.model.arrays import Keys
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.events.batch import Events
from fraudscore.model.features.entities.keys import ABSENT, entity_keys
from fraudscore.model.features.kind import Kind

log = logging.getLogger(__name__)

_USUAL_NAMES = (
    "ip ip_address ip_addr client_ip customer_ip user_ip source_ip remote_ip remote_addr",
    "device_id device_fingerprint device_hash device",
    "email email_address customer_email user_email billing_email buyer_email",
    "bin card_bin iin card_iin",
)
# A `device` with fewer values than this, such as "mobile" and "desktop", is a category.
_FEWEST_DEVICES = 10


def choose_entities(source: Source, kind: type[Kind], table: Table) -> tuple[str, ...]:
    """Those that the user names, those of the model to be replaced, and those plainly named as one."""
    header, origin = Header(table.columns).without(source.ignore), table.origin
    if not kind.keeps_cards:
        if source.entities:
            raise UsageError(
                f"--entity needs transactions with a card and a location, not a {kind.name} model"
            )
        return ()
    chosen = []
    for name in source.entities:
        if (column := header.find(name)) is None and name != "location" and not origin.sparse:
            raise FraudscoreError(f"--entity {name}: {origin.name} has no such column, only {header}")
        chosen.append(column or name)
    if source.predecessor:
        chosen += Header(source.predecessor.kind.columns.entities).without(source.ignore).names
    else:
        free = header.without([*source.numeric, *source.categories, *filter(None, source.fields.values())])
        for names in _USUAL_NAMES:
            usual = set(map(plain, names.split()))
            found = [name for name in free.names if plain(name) in usual]
            chosen += [name for name in found if plain(name) != "device" or _tells_apart(table.sample[name])]
    return tuple(sorted(set(chosen)))


def without_holders_emails(events: Events, source: Source, rule_fields: Sequence[str]) -> Events:
    """An email that nobody asked for, and that only ever goes with one card, just describes its holder."""
    if events.transactions is None or source.predecessor:
        return events
    asked, kept = set(map(plain, source.entities)), dict(events.entities)
    for name, keys in events.entities.items():
        if "email" not in plain(name) or plain(name) in asked or any(name in field for field in rule_fields):
            continue
        pairs = pl.DataFrame({"card": events.transactions.cards, "key": keys}).filter(keys != ABSENT).unique()
        if all(column.is_unique().all() for column in pairs):
            log.info("left out: %s (one for each card). --entity NAME takes it in", listed([name]))
            del kept[name]
    return replace(events, entities=kept)


def _tells_apart(column: pl.Series) -> bool:
    return column.drop_nulls().n_unique() >= _FEWEST_DEVICES


def find_entities(
    names: Sequence[str], fields: Mapping[str, str], roles: Mapping[str, str], header: Header, origin: Origin
) -> dict[str, str]:
    """Each entity's column. `--field NAME=` says that it has none."""
    wanted = {name: roles.get(name) or fields.get(name, name) for name in names if fields.get(name) != ""}
    found = {name: column for name, spelling in wanted.items() if (column := header.find(spelling))}
    if not origin.sparse and (missing := [name for name in wanted if name not in found]):
        log.warning(
            "%s lacks the entities %s, so attacks that span cards may be missed; if one has another name, "
            "pass --field %s=NAME",
            origin.name,
            listed(missing),
            missing[0],
        )
    return found


def read_entities(chunk: Chunk, names: Sequence[str], columns: Mapping[str, str]) -> dict[str, Keys]:
    return {
        name: entity_keys(read_text(chunk, columns[name]).fill_null("").to_list())
        if name in columns
        else np.full(len(chunk), ABSENT)
        for name in names
    }

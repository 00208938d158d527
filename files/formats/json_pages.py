"""Saved answers of an API, in which each JSON document is a page that holds a list of rows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import polars as pl

from fraudscore.files.chunks import Chunk
from fraudscore.files.formats.json_cells import NOT_JSON
from fraudscore.files.names import plain
from fraudscore.model.errors import FraudscoreError

MAX_DEPTH = 3

_OF_AN_EVENT = re.compile(r"(?!total).*(amounts?|amt)|card(id|number)?|pan|features|label")
_ROWS = re.compile(
    r"data|results?|records|rows|value|edges|nodes|hits|transaction(s|details)|payments|charges|disputes"
)
_PAGING = re.compile(r"hasmore|(odata)?next.*|.*cursor|pag(e|ing|ination).*|total(count|items|size)|offset")

_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


def rows_of_pages(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """The rows of every page if the first document is one, and otherwise the documents as they are."""
    if (first := next(chunks, None)) is None:
        return
    if (path := _path_to_rows(first.documents[0])) is None:
        yield from chain([first], chunks)
        return
    origin, done = replace(first.origin, unit="item"), 0
    for chunk in chain([first], chunks):
        rows = [row for at in range(len(chunk)) for row in _rows(chunk, at, path)]
        if rows:
            yield Chunk(origin, pl.DataFrame(), np.arange(len(rows)) + done + 1, documents=rows)
        done += len(rows)


def _rows(chunk: Chunk, page: int, path: tuple[str, ...]) -> Iterator[bytes]:
    text: Any = chunk.documents[page]
    try:
        for name in path:
            text = _fields(text)[name]
        rows = _items(text)
        # GraphQL and Elasticsearch wrap each row once more.
        if inner := {"edges": "node", "hits": "_source"}.get(path[-1]):
            rows = [_fields(row).get(inner, row) for row in rows]
    except (*NOT_JSON, KeyError):
        raise FraudscoreError(
            f"{chunk.place(page)} is not a page with a list {'.'.join(path)!r}, as the first is"
        ) from None
    return map(bytes, rows)


def _path_to_rows(document: bytes | None) -> tuple[str, ...] | None:
    """An event may hold a list too, such as its basket, so a page must look like one in other ways."""
    try:
        fields = _fields(document or b"")
        lists = dict(_lists(fields, ()))
    except NOT_JSON:
        return None
    names = set(map(plain, fields))
    paged = any(map(_PAGING.fullmatch, names))
    if _is_event(fields) or ("id" in names and not paged):
        return None
    named = [path for path in lists if _ROWS.fullmatch(plain(path[-1]))]
    others = list(lists) if paged or len(fields) == 1 else []
    return max(named or others, key=lists.__getitem__, default=None)


def _is_event(names: Iterable[str]) -> bool:
    return any(_OF_AN_EVENT.fullmatch(plain(name)) for name in names)


def _lists(fields: dict[str, msgspec.Raw], path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], int]]:
    """Each list of objects, and its size in bytes."""
    if path and _is_event(fields):
        return
    for name, value in fields.items():
        if re.match(rb"\[\s*[{\]]", value):
            yield (*path, name), len(value)
        elif len(path) < MAX_DEPTH - 1 and re.match(rb"\{", value):
            yield from _lists(_fields(value), (*path, name))

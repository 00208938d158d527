import json

import polars as pl
import pytest

from fraudscore.files import read_table
from fraudscore.model.errors import FraudscoreError

ROWS = [{"id": key, "amount": amount} for amount, key in enumerate("abc")]
PAGES = [
    lambda rows: {"object": "list", "data": rows, "has_more": False},
    lambda rows: {"accounts": [{"name": "x" * 200}], "transactions": rows, "request_id": "r"},
    lambda rows: {"items": rows, "next_cursor": None},
    lambda rows: {"_embedded": {"payments": rows}, "_links": {}},
    lambda rows: {"data": {"search": {"edges": [{"cursor": "c", "node": row} for row in rows]}}},
]
SAVINGS = [
    lambda pages: "\n".join(map(json.dumps, pages)),
    lambda pages: "".join(map(json.dumps, pages)),
    lambda pages: "\n".join(json.dumps(page, indent=2) for page in pages),
    lambda pages: json.dumps(pages, indent=1),
    lambda pages: "\n".join(map(json.dumps, pages)).replace("[", "[\n"),
]


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.parametrize("save", SAVINGS)
def test_pages_give_their_rows(saved, page, save):
    for parts in [ROWS], [[], ROWS[:2], ROWS[2:], []]:
        assert read_table(saved(save(list(map(page, parts))), "pages.json")).to_dicts() == ROWS


@pytest.mark.parametrize("save", SAVINGS)
def test_an_event_with_a_basket_is_no_page(saved, save):
    events = [{"ref": key, "amt": 5, "items": ROWS, "data": []} for key in "xy"]
    assert read_table(saved(save(events), "events.json"))["ref"].to_list() == ["x", "y"]


def test_a_failed_page_stops_the_reading(saved):
    with pytest.raises(FraudscoreError, match="line 2 is not a page with a list 'data'"):
        read_table(saved(SAVINGS[0]([{"data": ROWS}, {"error": "rate limit"}]), "pages.json"))


def test_rows_with_an_apis_own_names_score_as_their_table_does(samples, saved, verdicts):
    source, model, _ = samples["transaction"]
    rows = pl.read_csv(source.data, infer_schema=False).rename({"timestamp": "created", "merchant": "shop"})
    page = saved(json.dumps(PAGES[0](rows.to_dicts())), "page.json")
    assert verdicts(model, page) == verdicts(model, source.data)

"""Keys that hold the card in Avro, and the partitions that their bytes choose."""

import json

import pytest
from aiokafka.partitioner import DefaultPartitioner

from fraudscore.model import Scorer
from fraudscore.stream.kafka.records.columns import Blobs
from fraudscore.stream.scoring.placement import Placement
from tests.kafka.registry import frame
from tests.stream.kafka.avro.events import record_of
from tests.stream.kafka.records.examples import records_of
from tests.stream.worker.running import card_model, transactions

SCORER, COUNT = Scorer(card_model()), 12
CARDS = [4111_1111_1111_1100 + number for number in range(30)] + [0, 1, 123456, 10**18]
IN_HEADER = [("__key_schema_id", b"\1" + bytes(16))]
FORMS = {
    "text": lambda card: b"%d" % card,
    "string": lambda card: frame(7, "string", str(card)),
    "long": lambda card: frame(7, "long", card),
    "record": lambda card: frame(8, record_of(card="string"), {"card": str(card)}),
    "optional": lambda card: frame(9, record_of(card=["null", "long"]), {"card": card}),
    "guid": lambda card: b"\1" + bytes(range(16)) + frame(7, "string", str(card))[5:],
    "header": lambda card: frame(7, "string", str(card))[5:],
}


def homes(keys):
    return [DefaultPartitioner()(key, range(COUNT), range(COUNT)) for key in keys]


def reasons(placement, form, cards=CARDS, partitions=None):
    keys = list(map(FORMS[form], CARDS))
    values = [json.dumps(transactions(1)[0] | {"card": card}).encode() for card in cards]
    headers = [IN_HEADER if form == "header" else []] * len(keys)
    records = records_of(values, keys, headers, homes(keys) if partitions is None else partitions)
    problems = placement.problems(records, SCORER.decode(values))
    return {problems[row].reason if row in problems else None for row in range(len(keys))}


@pytest.mark.parametrize("form", FORMS)
def test_a_key_must_hold_the_card_and_its_bytes_choose_the_partition(form):
    placement = Placement(COUNT)
    assert reasons(placement, form) == {None}
    assert reasons(placement, form, cards=CARDS[::-1]) == {"key_not_card"}
    assert "wrong_partition" in reasons(placement, form, partitions=0)


@pytest.mark.parametrize("form", FORMS)
def test_cards_from_files_are_warmed_where_their_keys_will_go(form):
    placement = Placement(COUNT)
    reasons(placement, form)
    (found,) = placement.could_hold(Blobs.of([*map(FORMS["text"], CARDS), b"no number"]))
    assert found.tolist()[:-1] == homes(map(FORMS[form], CARDS))


@pytest.mark.parametrize(("first", "then"), [("text", "string"), ("string", "text"), ("string", "record")])
def test_a_change_of_form_would_move_cards_unless_there_is_one_partition(first, then):
    several, one = Placement(COUNT), Placement(1)
    assert [reasons(several, form) for form in (first, then, first)] == [{None}, {"mixed_keys"}, {None}]
    assert [reasons(one, form, partitions=0) for form in (first, then)] == [{None}, {None}]


def test_a_padded_key_is_its_card():
    values = [json.dumps(transactions(1)[0] | {"card": "c9"}).encode()] * 2
    records = records_of(values, [b"c9  ", b"c 9"])
    assert list(Placement(1).problems(records, SCORER.decode(values))) == [1]

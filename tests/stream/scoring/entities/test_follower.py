"""On a backlog, what is read and kept stays near the events being scored, whatever wrong dates there are."""

import asyncio
import json
import random

import pytest

from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.features.cards.state import CardState
from fraudscore.stream.kafka.avro.codec import Codec
from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.ranges import open_cluster, resolve
from fraudscore.stream.kafka.wire import fetcher as fetching
from fraudscore.stream.scoring.entities import look_back, pacing, tally
from fraudscore.stream.scoring.entities.follower import Follower
from fraudscore.stream.scoring.step import Step
from tests.kafka import clients
from tests.stream.worker.running import transactions
from tests.stream.worker.test_entities import MODEL, with_entities

COUNT = 24_000
ENTITY_COLUMNS = [column for column, name in enumerate(MODEL.kind.names) if name.startswith("ip_c")]
WRONG_TIMES = {"none": None, "strays": [1, 4_000_000_000], "past run": [10**9], "future run": [4_000_000_000]}


def backlog(wrong):
    """Partition 2 is quiet, and 3 is idle."""
    chance, events = random.Random(0), with_entities(transactions(COUNT))
    homes = chance.choices(range(3), (50, 50, 1), k=COUNT)
    run = [row for row in range(9000, 12_000) if homes[row] == 1]
    rows = {"none": [], "strays": chance.sample(range(COUNT), 500)}.get(wrong, run)
    for row in rows:
        events[row]["time"] = chance.choice(WRONG_TIMES[wrong]) + row
    return events, homes, {events[row]["id"] for row in rows}


async def follow(broker, topic, own, share=0.0):
    """Entity features by id, and the most events that were ever kept."""
    step, follower, found, most = Step(Scorer(MODEL), Codec()), Follower(topic), {}, 0
    async with open_cluster(Connection(broker), topic) as cluster:
        ends = (await resolve(cluster, topic)).ends
        starts = {partition: int(ends[partition] * share) for partition in own}
        await follower.begin(cluster, step, topic, starts)
        async for fetched in pacing.paced(
            fetching.Fetcher(cluster, topic, starts, ends), starts, lambda: step
        ):
            for records in fetched.batches():
                decoded = await follower.prepare(cluster, step, records, fetched)
                found |= features(step.score(records, CardState(expire=True), decoded).verdicts)
                logs = decoded.entities.entities["ip"].values
                most = max(most, int(logs.heads["count"][: logs.size].sum()))
    return found, most


def features(verdicts):
    return dict(zip(verdicts.events.ids, verdicts.features[:, ENTITY_COLUMNS].tolist(), strict=True))


@pytest.mark.parametrize("wrong", WRONG_TIMES)
def test_a_backlog_is_scored_exactly_from_a_small_part_of_it(broker, new_topic, monkeypatch, wrong):
    monkeypatch.setattr(tally, "FORGET_EVENTS", 500)
    monkeypatch.setattr(look_back, "NEAR_ENOUGH", 200)
    monkeypatch.setattr(fetching, "PARTITION_BYTES", 50_000)
    monkeypatch.setattr(pacing, "PARTITION_BYTES", 50_000)
    events, homes, misdated = backlog(wrong)
    records = [{"value": json.dumps(it), "partition": home} for it, home in zip(events, homes, strict=True)]
    clients.produce(broker, topic := new_topic("events", 4), records, {"batch.size": 8000})
    scorer = Scorer(MODEL)
    whole = scorer.decode([json.dumps(it).encode() for it in events if it["id"] not in misdated])
    wanted = features(scorer.score(whole, CardState().admit(whole)))
    for own, share in ([0, 1, 2, 3], 0), ([0], 0), ([2], 0.3), ([1, 2], 0.6):
        found, most = asyncio.run(follow(broker, topic, own, share))
        assert len(found) >= sum(home in own for home in homes) * (1 - share)
        assert [id for id in found.keys() - misdated if found[id] != wanted[id]] == []
        assert most < COUNT / 2

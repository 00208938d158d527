"""When a committer commits. What a commit guarantees is tested on Kafka, in tests/faults."""

import asyncio
from types import SimpleNamespace

import pytest

from fraudscore.stream.kafka.records.building import BatchBuilder
from fraudscore.stream.monitoring.monitor import Monitor
from fraudscore.stream.worker.committer import Committer

SETTINGS = SimpleNamespace(
    input="in",
    scored_topic="in",
    output="out",
    dead_letter="dead",
    state_topic="state",
    bookmark_topic="marks",
)


class SlowWriter:
    def __init__(self):
        self.offsets = []
        self.settled = asyncio.Queue()
        self.committing, self.answered = asyncio.Event(), asyncio.Event()

    async def begin(self, places, group):
        await asyncio.sleep(0)

    def receipt(self):
        return None

    async def settle(self):
        self.settled.put_nowait(list(self.offsets))

    async def commit(self, batches, group, positions):
        self.committing.set()
        await self.answered.wait()
        self.offsets.append(positions["in", 0].offset)


@pytest.mark.parametrize("more_expected", [False, True])
def test_a_caught_up_reader_waits_out_a_commit_and_causes_no_empty_one(more_expected):
    async def run():
        writer = SlowWriter()
        committer = Committer(SETTINGS, writer, None, Monitor(), None, ("in", 0))
        committer.write_to([BatchBuilder("out", 1), BatchBuilder("dead", 1)])
        running = asyncio.create_task(committer.run())
        committer.advance("in", {0: 5})
        first = asyncio.create_task(committer.hurry(more_expected))
        await writer.committing.wait()
        assert first.done() == more_expected
        committer.advance("in", {0: 5})
        asyncio.get_running_loop().call_soon(writer.answered.set)
        await committer.hurry(more_expected)
        assert writer.offsets == [5]
        committer.close()
        await asyncio.gather(first, running)
        assert writer.offsets == [5]

    asyncio.run(run())


def test_the_last_commit_is_settled_when_the_input_pauses_and_at_the_end():
    async def run():
        writer = SlowWriter()
        writer.answered.set()
        committer = Committer(SETTINGS, writer, None, Monitor(), None, ("in", 0))
        committer.write_to([BatchBuilder("out", 1), BatchBuilder("dead", 1)])
        running = asyncio.create_task(committer.run())
        committer.advance("in", {0: 5})
        assert await asyncio.wait_for(writer.settled.get(), 30) == [5]
        committer.advance("in", {0: 6})
        committer.close()
        await running
        assert writer.settled.get_nowait() == [5, 6]

    asyncio.run(run())

"""The real command line, with one fault planted: python -m tests.faults.sabotage FAULT worker ...

These are the faults that can't be timed or caused from outside. Most wait for SIGUSR1.
"""

import asyncio
import os
import signal
import sys
import threading
from functools import partial

from fraudscore.cli.main import main
from fraudscore.model.decision.scorer import Scorer
from fraudscore.stream.kafka.wire.transactions import TransactionalWriter
from fraudscore.stream.kafka.wire.writer import SEQUENCES, Writer
from fraudscore.stream.worker import state
from fraudscore.stream.worker.committer import Committer
from fraudscore.stream.worker.watch import Watch
from tests.faults.process import SECRET

armed = threading.Event()


def arm(*_):
    armed.set()
    os.write(1, b"sabotage: armed\n")


def struck():
    os.write(1, b"sabotage: struck\n")


def in_scorer(harm):
    decide = Scorer.decide

    def harmed(*arguments):
        if armed.is_set():
            struck()
            harm()
        return decide(*arguments)

    Scorer.decide = harmed


def fail():
    raise ValueError(f"a bug that quotes card {SECRET}")


def signal_once(number):
    if armed.is_set():
        armed.clear()
        struck()
        os.kill(os.getpid(), number)


def before_writing(number):
    """The batch is scored, and Kafka knows nothing of it yet."""
    commit = Committer.commit_now

    async def harmed(*arguments):
        signal_once(number)
        await commit(*arguments)

    Committer.commit_now = harmed


def around_commit(before=None, after=None):
    """Verdicts, state and offsets are all written, and only the transaction's end is left."""
    end = TransactionalWriter._end

    async def harmed(writer, commit):
        # Some transactions hold only offsets, dead letters or bookmarks, and harming those would show little.
        due = commit and writer._filled and any(map(holds_events, writer._added))
        if due and before:
            signal_once(before)
        await end(writer, commit)
        if due and after:
            signal_once(after)

    TransactionalWriter._end = harmed


def holds_events(added):
    return isinstance(added, tuple) and added[0].endswith(("-output", "-by-card"))


def before_offsets():
    """At least once: the verdicts are out, and their offsets aren't."""
    commit = Writer._commit_offsets

    async def harmed(*arguments):
        signal_once(signal.SIGKILL)
        await commit(*arguments)

    Writer._commit_offsets = harmed


def hold_recovery():
    """The first recovery gets part of its state, and then waits for ever."""
    fetcher = state.Fetcher

    async def held(*arguments):
        state.Fetcher = fetcher
        reading = fetcher(*arguments)
        reading.partition_bytes = 1
        async for fetched in reading:
            yield fetched
            if len(fetched.records):
                struck()
                await asyncio.Event().wait()

    state.Fetcher = held


def forget_state():
    state.Restorer.feed = lambda *_: None


def no_watch():
    """Stretch the seconds between two looks at the topics."""

    async def never(_):
        await asyncio.Event().wait()

    Watch.run = never


def outage_unseen():
    """Freeze before a commit, and then open the next transaction before the outage can be noticed."""

    async def never(*_):
        return False

    TransactionalWriter._in_doubt = never
    around_commit(before=signal.SIGSTOP)


def splitting(topics, published, die):
    """A `commit` that leaves the log as a skipped marker and a later abort do, without the outage.

    Either the records for `topics` are published, or everything else that the transaction held is.
    """
    commit = TransactionalWriter.commit

    async def split(writer, batches, group, positions):
        records = [batch for batch in batches if batch.topic in topics]
        if not records:
            return await commit(writer, batches, group, positions)
        places = [(batch.topic, batch.partition) for batch in records]
        await writer._add(places, None)
        await writer.write(records)
        await writer._end(published)
        if not published:
            await commit(writer, [batch for batch in batches if batch.topic not in topics], group, positions)
        await writer._add(places, None)
        return die()

    return split


def split_commit(published):
    output = sys.argv[sys.argv.index("--output") + 1]
    TransactionalWriter.commit = splitting({output}, published, partial(os.kill, os.getpid(), signal.SIGKILL))


def near_wrap():
    """Begin 100 records short of the last sequence number. Kafka lets a new producer begin anywhere."""
    start, write = Writer.start, Writer.write

    async def late_start(writer):
        await start(writer)
        writer.sequences.default_factory = lambda: SEQUENCES - 100

    async def watched_write(writer, batches):
        await write(writer, batches)
        if any(100 < sequence < SEQUENCES // 2 for sequence in writer.sequences.values()):
            struck()

    Writer.start, Writer.write = late_start, watched_write


FAULTS = {
    "scorer-raises": partial(in_scorer, fail),
    "scorer-hangs": partial(in_scorer, threading.Event().wait),
    "freeze-before-writing": partial(before_writing, signal.SIGSTOP),
    "freeze-before-commit": partial(around_commit, before=signal.SIGSTOP),
    "die-before-commit": partial(around_commit, before=signal.SIGKILL),
    "die-after-commit": partial(around_commit, after=signal.SIGKILL),
    "die-before-offsets": before_offsets,
    "hold-recovery": hold_recovery,
    "forget-state": forget_state,
    "no-watch": no_watch,
    "outage-unseen": outage_unseen,
    "drop-verdicts": partial(split_commit, False),
    "drop-offsets": partial(split_commit, True),
    "near-wrap": near_wrap,
}

if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, arm)
    FAULTS[sys.argv.pop(1)]()
    main()

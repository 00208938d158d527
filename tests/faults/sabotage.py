"""The real command line, with one fault planted: python -m tests.faults.sabotage FAULT worker ...

These are the faults that can't be timed or caused from outside. Most wait for SIGUSR1.
"""

import asyncio
import os
import signal
import sys
import threading
from functools import partial

from aiokafka.protocol.transaction import EndTxnRequest

from fraudscore.cli.main import main
from fraudscore.model.decision.scorer import Scorer
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.writer import SEQUENCES, Writer
from fraudscore.stream.worker import state
from fraudscore.stream.worker.committer import Committer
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
    send = Cluster.send

    async def harmed(cluster, node, request, *lane, **named):
        ending = isinstance(request, EndTxnRequest)
        if ending and before:
            signal_once(before)
        response = await send(cluster, node, request, *lane, **named)
        if ending and after and not response.error_code:
            signal_once(after)
        return response

    Cluster.send = harmed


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
    "near-wrap": near_wrap,
}

if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, arm)
    FAULTS[sys.argv.pop(1)]()
    main()

"""Runs that take minutes, and measure as they go. They are commands, not tests."""

import random
import re
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition

from tests.faults.process import PATIENCE_SECONDS, wait_for
from tests.faults.scenarios.state import ever_new_cards
from tests.faults.workload import entities, summaries, transactions
from tests.kafka import clients

TAKEOVER_SECONDS = 15
MEMORY_BYTES = 400_000_000
STARVED_SHARE = 0.25  # of its own backlog, by the time that half of the whole is done
DEATHS = (None, None, "die-before-commit", "die-after-commit")


def kills(stage, count=5_000_000, workload=transactions, **shape):
    """Three workers with default settings. One is killed and replaced as soon as the last kill is mended."""
    rig = stage.rig(workload, count, shape={"cards": 50_000, "days": 180, **shape}, partitions=6)
    chance, crew, rounds = random.Random(stage.seed), {}, max(count // 100_000, 1)

    def hire():
        death = chance.choice(DEATHS)
        crew[rig.worker(fault=death)] = death

    def fire(worker, at_once=False):
        worker.strike() if crew.pop(worker) and not at_once else worker.kill()
        hire()

    for _ in range(3):
        hire()
    rig.feed(count / (rounds * 11))
    takeovers, recoveries, began = [], [], time.monotonic()
    for number in range(1, rounds + 1):
        for worker in crew:
            worker.scoring()
        time.sleep(chance.random())
        fire(chance.choice(list(crew)))
        killed_at = time.monotonic()
        if number % 10 == 0:
            # The replacement dies too, just as it starts to recover state. That is two takeovers, not timed.
            rig.workers[-1].says("assigned partitions")
            fire(rig.workers[-1], at_once=True)
        time.sleep(0.3)
        rig.answered()
        if number % 10:
            takeovers.append(time.monotonic() - killed_at)
            recoveries.append(max(worker.metric("fraudscore_state_restore_seconds") for worker in crew))
        # Spread the rest over the rounds to come, however long this machine takes over one.
        now = time.monotonic()
        rig.rate = (count - rig.sent) / ((rounds - number + 1) * (now - began) / number)
        print(f"round {number}: mended in {now - killed_at:.1f} s, {rig.sent:,} events sent", file=sys.stderr)
    under_fire = rig.sent
    rig.stop_feed()
    rig.send(count)
    rig.check()
    report = (
        f"{count:,} events ({under_fire:,} before the last takeover), {len(rig.workers) - 3} kills: "
        f"{rig.ledger.tally(rig.due)}\n"
        f"from a kill to answers on every partition: median {statistics.median(takeovers):.1f} s, "
        f"longest {max(takeovers):.1f} s, with recoveries of up to {max(recoveries):.1f} s included"
    )
    assert all(t - r <= TAKEOVER_SECONDS for t, r in zip(takeovers, recoveries, strict=True)), report
    return report


def entity_kills(stage, count=2_000_000):
    return kills(stage, count, entities, burst=200)


def backlog(stage, count=10_000_000, codec="none"):
    """One worker meets the whole backlog, over 64 partitions."""
    rig = stage.rig(summaries, count, shape={"cards": 100_000}, partitions=64, output_partitions=64)
    clients.produce(rig.broker, rig.input, rig.take(count), {"compression.type": codec, "linger.ms": 100})
    ends = rig.offsets(rig.input)
    # A read_committed client would wait for a gap between transactions, and look long after halfway.
    settings = {"bootstrap.servers": rig.broker, "group.id": rig.group, "isolation.level": "read_uncommitted"}
    onlooker = stage.enter_context(closing(Consumer(settings | {"enable.auto.commit": False})))
    places = [TopicPartition(rig.input, partition) for partition in ends]
    worker = rig.worker().ready()
    reached, moved_at = dict.fromkeys(ends, 0), dict.fromkeys(ends, time.monotonic())
    waits, halfway = [], []

    def done():
        committed, now = onlooker.committed(places, PATIENCE_SECONDS), time.monotonic()
        for partition, offset in ((place.partition, place.offset) for place in committed):
            if offset > reached[partition]:
                waits.append(now - moved_at[partition])
                reached[partition], moved_at[partition] = offset, now
        if not halfway and sum(reached.values()) >= count / 2:
            halfway.extend(reached[partition] / end for partition, end in ends.items())
        return reached == ends

    wait_for(done, "the backlog to clear", 1800)
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker.process.pid}/status").read_text())[1]) * 1024
    rig.check()
    report = (
        f"{count:,} events: {rig.ledger.tally(rig.due)}\npeak memory {peak / 1e6:.0f} MB\n"
        f"a partition waited at most {max(waits):.1f} s between commits; "
        f"halfway through, each was from {min(halfway):.0%} to {max(halfway):.0%} done"
    )
    assert peak < MEMORY_BYTES and min(halfway) > STARVED_SHARE, report
    return report


def zstd_backlog(stage, count=10_000_000):
    """A partition's turn is some 27,000 events, so a much smaller backlog is half done within one round."""
    return backlog(stage, count, "zstd")


def churn(stage, count=1_500_000):
    return ever_new_cards(stage, count, cards=count // 120)


LONG = {scenario.__name__: scenario for scenario in (kills, entity_kills, backlog, zstd_backlog, churn)}

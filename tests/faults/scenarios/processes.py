"""Workers that die, freeze, come and go, or have a bug."""

import random
import time

from tests.faults.ledger import Tally
from tests.faults.process import SECRET, wait_for
from tests.faults.workload import entities, summaries, transactions

SHORT_SESSION = ("--session-timeout", 6)


def repeated_kills(stage):
    """Killed on each side of a commit and at seeded moments, with a survivor always there to take over."""
    rig, moments = stage.rig(transactions), random.Random(stage.seed)
    rig.feed()
    faults = [None, "die-after-commit", None, "die-before-commit"]
    doomed = [rig.worker(*SHORT_SESSION, fault=fault) for fault in faults]
    for worker in doomed:
        worker.scoring()
    for worker, fault in zip(doomed, faults, strict=True):
        worker.scoring()
        if worker is doomed[-1]:
            rig.worker().scoring()
            worker.scoring()
        time.sleep(moments.random() / 2)
        worker.strike() if fault else worker.kill()
        # Well under the transaction's own timeout: the next owner must abort it, not wait for it.
        time.sleep(0.3)
        rig.answered(25)
    rig.check()


def kills_with_entities(stage):
    """Each successor rebuilds the entities from the input, and a survivor takes on partitions that lag."""
    rig = stage.rig(entities, shape={"days": 60}, partitions=3)
    rig.send(30_000)
    rig.feed()
    doomed = [rig.worker(*SHORT_SESSION, fault=fault) for fault in ("die-before-commit", "die-after-commit")]
    for worker in doomed:
        worker.scoring()
    doomed[0].strike()
    survivor = rig.worker(*SHORT_SESSION).scoring()
    doomed[1].scoring().strike()
    time.sleep(0.3)
    rig.answered(25)
    assert survivor.metric("fraudscore_entity_values") and not survivor.metric("fraudscore_late_events_total")
    rig.check()


def scaling_out_and_in(stage):
    rig = stage.rig(transactions, partitions=6)
    rig.feed()
    first = rig.worker().scoring()
    others = [rig.worker(), rig.worker()]
    _until_each_owns(2, *rig.workers)
    for worker in rig.workers:
        worker.scoring()
    assert first.stop() == others[0].stop() == 0
    _until_each_owns(6, others[1])
    others[1].scoring()
    rig.check()
    assert not [worker for worker in rig.workers if "error" in worker.log or "Starting" in worker.log]


def paused_past_the_session(stage):
    """One zombie wakes with a batch to write, and one with a transaction to commit."""
    rig = stage.rig(transactions, partitions=6)
    rig.feed()
    zombies = [rig.worker(*SHORT_SESSION, fault=f"freeze-before-{step}") for step in ("writing", "commit")]
    heir = rig.worker()
    _until_each_owns(2, *rig.workers)
    for zombie in zombies:
        zombie.scoring().strike()
    _until_each_owns(6, heir)
    rig.answered()
    for zombie in zombies:
        zombie.resume()
    for zombie in zombies:
        wait_for(lambda z=zombie: z.metric("fraudscore_aborted_transactions_total"), "it to be refused")
        zombie.scoring()
    rig.check()


def scorer_that_raises(stage):
    rig = stage.rig(transactions, 4000)
    rig.send(2000)
    faulty = rig.worker("--log-level", "debug", fault="scorer-raises")
    rig.drain()
    before = rig.committed()
    faulty.arm()
    rig.send(2000)
    assert faulty.ended() == 1
    assert rig.committed() == before
    assert "ValueError" in faulty.log and SECRET not in faulty.log
    rig.worker()
    rig.check()


def stuck_with_lag(stage):
    """It is healthy while idle, and not once it is stuck with work waiting."""
    rig = stage.rig(summaries, 2000)
    rig.send(1000)
    worker = rig.worker("--stall-seconds", 5, *SHORT_SESSION, fault="scorer-hangs")
    rig.drain()
    time.sleep(7)
    assert (worker.status("/healthz"), worker.status("/readyz")) == (200, 200)
    worker.arm()
    rig.send(1000)
    wait_for(lambda: worker.status("/healthz") == 503, "the health check to fail")
    assert worker.status("/readyz") == 503 and worker.metric("fraudscore_stalled") == 1
    worker.kill()
    rig.worker()
    rig.check()


def at_least_once(stage):
    """Death between the verdicts and their offsets repeats some, which also shows that repeats are seen."""
    rig = stage.rig(summaries)
    rig.feed()
    options = ("--guarantee", "at-least-once", *SHORT_SESSION)
    faulty, killed, _ = (
        rig.worker(*options, fault="die-before-offsets"),
        *(rig.worker(*options) for _ in "ab"),
    )
    for worker in rig.workers:
        worker.scoring()
    faulty.scoring().strike()
    killed.kill()
    tally = rig.settle()
    assert tally.repeated > 0 and tally == Tally(repeated=tally.repeated), str(tally)


def _until_each_owns(count, *workers):
    wait_for(lambda: {w.metric("fraudscore_assigned_partitions") for w in workers} == {count}, "a rebalance")

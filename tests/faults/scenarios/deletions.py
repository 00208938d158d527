"""Topics and offsets that are deleted, or expire."""

from tests.faults.process import wait_for
from tests.faults.workload import summaries, transactions
from tests.kafka import clients


def _refill(rig, worker):
    """The new topic is filled past the old offsets before the worker can look."""
    rig.send(1000)
    rig.drain()
    worker.pause()
    clients.remake_topic(rig.broker, rig.input, 1)
    clients.produce(rig.broker, rig.input, rig.take(2000))
    worker.resume()


def _rest(rig):
    """Wait for the bookmarks that follow a pause in the input."""
    rig.drain()
    topic = f"{rig.group}-bookmarks"
    wait_for(lambda: b'"exact":true' in clients.read_committed(rig.broker, topic)[-1].value(), "a bookmark")


def _remake_state(rig):
    clients.remake_topic(rig.broker, rig.state, 1, {"cleanup.policy": "compact"})


def input_made_anew(stage):
    rig = stage.rig(summaries, 4000, partitions=1)
    worker = rig.worker("--start", "latest").ready()
    _refill(rig, worker)
    rig.check()
    assert f"error: topic {rig.input} was deleted and made anew" in worker.log
    clients.remake_topic(rig.broker, rig.input, 1)
    clients.produce(rig.broker, rig.input, rig.take(1000))
    rig.worker("--start", "latest")
    rig.check()


def input_made_anew_under_cards(stage):
    rig = stage.rig(transactions, 3000, partitions=1)
    worker = rig.worker()
    _refill(rig, worker)
    assert worker.ended() == 1 and "made anew after this group's card state" in worker.log
    assert rig.ledger.answers.sum() == 1000


def card_state_made_anew(stage):
    """What the worker adds to the new topic is a part of the state, and must not pass for the whole."""
    rig = stage.rig(transactions, 3000, partitions=1)
    rig.send(1000)
    rig.worker(fault="no-watch")
    _rest(rig)
    _remake_state(rig)
    rig.send(100)
    rig.check()
    successor = rig.worker()
    assert successor.ended() == 1 and "error: card state" in successor.log
    clients.delete_topics(rig.broker, rig.state)
    rig.send(1900)
    rig.worker()
    rig.check()


def topics_made_anew_while_idle(stage):
    """Card state is rebuilt from the input, and dead letters go on in their new topic."""
    rig = stage.rig(transactions, 2000, partitions=1)
    worker = rig.worker().ready()
    clients.remake_topic(rig.broker, rig.dead_letter, 2)
    worker.says(f"error: topic {rig.dead_letter} was deleted and made anew")
    rig.send(1000)
    _rest(rig)
    _remake_state(rig)
    worker.says(f"error: topic {rig.state} was deleted and made anew")
    rig.send(1000)
    rig.check()


def offsets_lost(stage):
    """After a stop, and under a worker that was frozen for longer than its session."""
    rig = stage.rig(summaries, 3000)
    rig.send(1000)
    rig.worker()
    rig.check()
    clients.delete_group(rig.broker, rig.group)
    rig.send(1000)
    worker = rig.worker("--start", "latest", "--session-timeout", 6)
    _rest(rig)
    worker.pause()
    clients.delete_group(rig.broker, rig.group)
    rig.send(1000)
    worker.resume()
    rig.check()
    assert worker.log.count("go on from where their verdicts end") == 2


def offsets_lost_while_repartitioning(stage):
    rig = stage.rig(transactions, 2000, partitions=1)
    for _ in range(2):
        rig.send(1000)
        rig.worker("--repartition")
        rig.answered()
        rig.check()
        clients.delete_group(rig.broker, rig.group)


def offsets_lost_after_a_kill(stage):
    """Card state says exactly where verdicts end. Without it, the worker can't know, and stops."""
    rigs = [stage.rig(make, 3000, partitions=1, folder=make.__name__) for make in (transactions, summaries)]
    workers = [rig.worker("--session-timeout", 6, fault="die-after-commit") for rig in rigs]
    for rig, worker in zip(rigs, workers, strict=True):
        worker.ready().arm()
        rig.send(3000)
        worker.ended()
    for rig in rigs:
        clients.delete_group(rig.broker, rig.group)
    _, stopping = (rig.worker("--start", "latest") for rig in rigs)
    rigs[0].check()
    assert (
        stopping.ended() == 1 and "expired or been deleted, and its last worker was cut off" in stopping.log
    )
    assert not rigs[1].committed()

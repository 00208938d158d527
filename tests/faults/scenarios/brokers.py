"""Brokers that stop, crash or refuse."""

import signal
import subprocess
import time

from confluent_kafka.admin import ConfigResource

from fraudscore.stream.kafka.wire.cluster import REQUEST_TIMEOUT_MS
from tests.faults.process import ROOT, wait_for
from tests.faults.workload import summaries, transactions
from tests.kafka import jars

# Too small for any verdict. It must hold a transaction's 78-byte marker, or Kafka itself can never abort.
TOO_SMALL_BYTES = 120


def broker_restart_and_crash(stage):
    """An orderly restart, then a crash in mid-send that outlasts the session. The worker is never touched."""
    cluster = stage.cluster()
    rig = stage.rig(transactions, broker=cluster.broker)
    rig.feed(500)
    worker = rig.worker("--session-timeout", 6).scoring()
    cluster.restart()
    rig.answered()
    worker.scoring()
    cluster.kill()
    time.sleep(7)
    cluster.start()
    rig.answered()
    worker.scoring()
    rig.check()


def broker_that_freezes(stage):
    """Requests time out unanswered, and are then carried out after all, when the broker wakes."""
    cluster = stage.cluster()
    rig = stage.rig(transactions, broker=cluster.broker)
    rig.feed(500)
    worker = rig.worker().scoring()
    cluster.processes[0].send_signal(signal.SIGSTOP)
    time.sleep(REQUEST_TIMEOUT_MS / 1000 + 2)
    cluster.processes[0].send_signal(signal.SIGCONT)
    rig.answered()
    worker.scoring()
    rig.check()


def one_broker_of_three_lost(stage):
    """The group's coordinator dies for good. The topics that the worker made have three replicas."""
    cluster = stage.cluster(nodes=3)
    rig = stage.rig(transactions, broker=cluster.broker, partitions=6)
    rig.feed(500)
    worker = rig.worker().scoring()
    state = rig.admin.list_topics(rig.state, timeout=30).topics[rig.state]
    assert {len(partition.replicas) for partition in state.partitions.values()} == {3}
    cluster.kill(rig.admin.describe_consumer_groups([rig.group])[rig.group].result().coordinator.id)
    time.sleep(1)
    rig.answered()
    worker.scoring()
    rig.check()


def _lose_a_leader_before_a_commit(stage, fault="freeze-before-commit"):
    """Topics have one replica, Kafka's default. The worker is left frozen, its verdicts written."""
    cluster = stage.cluster(nodes=3, properties={"default.replication.factor": 1, "min.insync.replicas": 1})
    rig = stage.rig(transactions, broker=cluster.broker)
    rig.feed(500)
    worker = rig.worker(fault=fault).scoring()
    worker.strike()
    cluster.stop(rig.leader_of_unfinished(rig.output))
    return cluster, rig, worker


def commit_with_no_leader(stage):
    """Kafka 4.3 and 4.4 leave the verdicts undecided. Aborting a later transaction must not take them too."""
    cluster, rig, worker = _lose_a_leader_before_a_commit(stage)
    worker.resume()
    time.sleep(3)
    worker.kill()
    cluster.start()
    rig.worker().scoring()
    rig.check()


def abort_that_takes_a_commit_with_it(stage):
    """The next transaction opens too soon, so its abort does drop the verdicts. They are written again."""
    cluster, rig, worker = _lose_a_leader_before_a_commit(stage, "outage-unseen")
    worker.resume()
    time.sleep(3)
    worker.kill()
    cluster.start()
    successor = rig.worker().scoring()
    rig.check()
    assert "which are now written again" in successor.log


def split_transactions(stage):
    """Verdicts that were dropped are written again. If their offsets were dropped, the worker stops."""
    rig = stage.rig(transactions, 2000)
    for fault in "drop-verdicts", "drop-offsets":
        rig.send(1000)
        rig.worker("--session-timeout", 6, fault=fault).ended()
        successor = rig.worker()
        if fault == "drop-verdicts":
            rig.answered()
            rig.check()
            assert "which are now written again" in successor.log
    assert successor.ended() == 1 and "going on would repeat them" in successor.log
    assert rig.ledger.tally(rig.due).repeated == 0


def takeover_with_no_leader(stage):
    """Nor must a later commit publish the verdicts of a worker that died."""
    cluster, rig, worker = _lose_a_leader_before_a_commit(stage)
    worker.kill()
    successor = rig.worker()
    successor.says("assigned partitions")
    time.sleep(2)
    cluster.start()
    successor.scoring()
    rig.check()


def managed_cluster(stage):
    """It refuses most topic settings, and has a quota under which a full transaction would time out."""
    policy = ROOT / "tests/kafka/FixedSettings.java"
    subprocess.run(
        ["javac", "-proc:none", "-cp", jars.fetch() / "*", "-d", stage.folder / "kafka", policy], check=True
    )
    cluster = stage.cluster(properties={"create.topic.policy.class.name": "FixedSettings"})
    quota = "--add-config", "producer_byte_rate=150000", "--client", "fraudscore"
    command = jars.java(
        "org.apache.kafka.tools.ConfigCommand", "--bootstrap-server", cluster.broker, "--alter", *quota
    )
    subprocess.run(command, check=True, capture_output=True)
    rig = stage.rig(transactions, 25_000, broker=cluster.broker, partitions=1, output_partitions=1)
    rig.send(25_000)
    worker = rig.worker()
    rig.check()
    assert "has passed a quota" in worker.log and "error" not in worker.log
    state = ConfigResource("topic", rig.state)
    settings = rig.admin.describe_configs([state])[state].result()
    assert (settings["cleanup.policy"].value, settings["segment.ms"].value) == ("compact", "600000")


def output_that_rejects_writes(stage):
    rig = stage.rig(transactions, 4000)
    rig.send(2000)
    # Longer than the pause between attempts: recovering state for each one must not pass for progress.
    worker = rig.worker("--stall-seconds", 8)
    rig.drain()
    before = rig.committed()
    rig.configure(rig.output, "max.message.bytes", TOO_SMALL_BYTES)
    rig.send(2000)
    worker.says(f"could not write to topic {rig.output}: .*max.message.bytes")
    wait_for(lambda: worker.status("/healthz") == 503, "the health check to fail", 40)
    assert rig.committed() == before
    assert worker.metric("fraudscore_events_total") == 2000
    wait_for(lambda: worker.metric("fraudscore_lag_events") == 2000, "the lag to show")
    rig.configure(rig.output, "max.message.bytes", 1 << 20)
    rig.drain()
    wait_for(lambda: worker.metric("fraudscore_events_total") == 4000, "each event to be counted once")
    assert worker.status("/healthz") == 200
    rig.check()


def output_that_rejects_from_the_start(stage):
    """The events are sound, so they must wait for the topic to be mended, not become dead letters."""
    rig = stage.rig(summaries, 2000)
    rig.configure(rig.output, "max.message.bytes", TOO_SMALL_BYTES)
    rig.send(2000)
    worker = rig.worker()
    wait_for(lambda: "error: " in worker.log or any(rig.committed().values()), "the worker to react")
    assert not any(rig.committed().values()), "offsets passed events that have no verdict"
    worker.says(f"{rig.output}.*max.message.bytes")
    worker.kill()
    rig.configure(rig.output, "max.message.bytes", 1 << 20)
    rig.worker()
    rig.check()


def sequence_numbers_wrap(stage):
    rig = stage.rig(summaries, 3000)
    worker = rig.worker(fault="near-wrap").ready()
    for _ in range(6):
        rig.send(500)
        rig.answered()
    worker.says("sabotage: struck")
    assert worker.metric("fraudscore_aborted_transactions_total") == 0
    rig.check()

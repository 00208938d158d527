"""The harness: topics, a feed of events, worker processes to harm, and the count of what came out."""

import threading
import time
from contextlib import ExitStack, suppress

import numpy as np
from confluent_kafka import IsolationLevel, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, OffsetSpec

from tests.faults.ledger import Ledger, Reader, Tally
from tests.faults.process import PATIENCE_SECONDS, SECRET, Worker, wait_for
from tests.kafka import clients

EXACT = Tally()
_TICK_SECONDS = 0.02


def patiently(call, *arguments):
    """Just after a broker's restart, the harness's own requests can meet a dead connection or no leader."""
    for _ in range(20):
        with suppress(KafkaException):
            return call(*arguments)
        time.sleep(0.5)
    return call(*arguments)


class Rig(ExitStack):
    """A context manager that leaves no process or topic behind. A failure carries the workers' logs."""

    def __init__(self, broker, folder, workload, partitions=4, output_partitions=3, input_config=None):
        super().__init__()
        self.broker, self.folder, self.workload = broker, folder, workload
        self.group = clients.unique("faults")
        self.input, self.output, self.dead_letter, self.state = (
            f"{self.group}-{name}" for name in ("input", "output", "dead", "card-state")
        )
        self.partitions = {self.input: partitions, self.output: output_partitions, self.dead_letter: 2}
        self._input_config = input_config
        self.ledger = Ledger(workload.expected)
        self.due = np.zeros(len(workload), np.bool_)
        self.sent = 0
        self.workers = []
        self._feeder = None
        self._feeding = threading.Event()
        self._failures = []

    def __enter__(self):
        quiet = {"bootstrap.servers": self.broker, "log_level": 0, "reconnect.backoff.max.ms": 500}
        self.admin = AdminClient(quiet)
        self.callback(patiently, clients.delete_topics, self.broker, self.group)
        for topic, count in self.partitions.items():
            config = self._input_config if topic == self.input else None
            clients.create_topic(self.broker, topic, count, config)
        self._producer = Producer(
            quiet
            | {
                "enable.idempotence": True,
                "partitioner": "murmur2_random",
                "delivery.report.only.error": True,
            }
            | {"on_delivery": lambda error, _: self._failures.append(error)}
        )
        outputs = [place for topic in (self.output, self.dead_letter) for place in self._places(topic)]
        self._reader = Reader(self.broker, self.ledger, outputs, self.dead_letter)
        self._reader.start()
        self.callback(self._reader.close)
        self.callback(self.stop_feed)
        self.push(self._end_workers)
        return self

    def _end_workers(self, _, error, __):
        for number, worker in enumerate(self.workers):
            worker.kill()
            if error and number >= len(self.workers) - 6:
                error.add_note(f"--- worker {number}, status {worker.ended()}\n{worker.log[-2500:]}")

    def _places(self, topic):
        return [
            (topic, partition) for partition in range(self.partitions.get(topic, self.partitions[self.input]))
        ]

    def worker(self, *options, fault=None, program=("fraudscore.cli", "worker"), **process):
        """Start a worker. With a `fault` from sabotage.py, `Worker.strike` sets that off."""
        program = ("tests.faults.sabotage", fault, "worker") if fault else program
        topics = ("--input", self.input, "--output", self.output, "--dead-letter", self.dead_letter)
        arguments = [*program, self.workload.model, "--broker", self.broker, *topics, "--group", self.group]
        # Port 0 is never one that an ended worker had, so a request can't reach the wrong process.
        log = self.folder / f"{self.group}-{len(self.workers)}.log"
        self.workers.append(Worker([*arguments, "--metrics-port", 0, *options], log, **process))
        return self.workers[-1]

    def take(self, count, due=True):
        """The next events, which the caller must send. From now on they are due an answer, or due none."""
        start, stop = self.sent, min(self.sent + count, len(self.workload))
        self.due[start:stop], self.sent = due, stop
        return self.workload.records(start, stop)

    def send(self, count):
        self._queue(count)
        self._flush()

    def _queue(self, count):
        burst, first = self.workload.burst, self.sent
        for row, (key, value) in enumerate(self.take(count), first):
            if burst and not row % burst:
                self._flush()
            while True:
                try:
                    self._producer.produce(self.input, value, key)
                    break
                except BufferError:
                    self._producer.poll(0.05)

    def _flush(self):
        assert self._producer.flush(PATIENCE_SECONDS) == 0 and not self._failures, self._failures[:1]

    def feed(self, rate=1000):
        """Send events in the background until `settle`, so that every fault meets work in flight."""

        def run():
            owed = 0.0
            while self._feeding.is_set():
                # A slow machine gets a thinner feed towards the end, rather than none.
                owed += min(self.rate, (len(self.workload) - self.sent) / 30) * _TICK_SECONDS
                self._queue(int(owed))
                owed %= 1
                time.sleep(_TICK_SECONDS)

        self.rate = rate
        self._feeding.set()
        self._feeder = threading.Thread(target=run)
        self._feeder.start()

    def stop_feed(self):
        self._feeding.clear()
        if self._feeder:
            self._feeder.join()

    def answered(self, seconds=PATIENCE_SECONDS):
        """Wait until the reader has seen an answer to everything sent so far."""
        due = self.due.copy()
        wait_for(lambda: self.ledger.answers[: len(due)][due].all(), "the events' answers", seconds)

    def offsets(self, topic, isolation=IsolationLevel.READ_UNCOMMITTED):
        """Each partition's end, by default with open transactions included."""
        wanted = {TopicPartition(*place): OffsetSpec.latest() for place in self._places(topic)}

        def ask():
            found = self.admin.list_offsets(wanted, isolation_level=isolation)
            return {place.partition: future.result().offset for place, future in found.items()}

        return patiently(ask)

    def leader_of_unfinished(self, topic):
        """A broker that leads a partition on which a transaction is open."""
        stable = self.offsets(topic, IsolationLevel.READ_COMMITTED)
        partition = next(number for number, end in self.offsets(topic).items() if stable[number] < end)
        return (
            self.admin.list_topics(topic, timeout=PATIENCE_SECONDS).topics[topic].partitions[partition].leader
        )

    def committed(self):
        return patiently(clients.committed_offsets, self.broker, self.group, self.input)

    def configure(self, topic, name, value):
        entry = ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
        change = ConfigResource("topic", topic, incremental_configs=[entry])
        self.admin.incremental_alter_configs([change])[change].result()
        # Brokers learn of it a moment after the controller has answered.
        wait_for(
            lambda: self.admin.describe_configs([change])[change].result()[name].value == str(value), name
        )

    def drain(self):
        """Stop the feed, and wait until the group has no lag, as Kafka's own tools would see it."""
        self.stop_feed()
        self._flush()

        def drained():
            committed = self.committed()
            return all(committed.get(number, 0) >= end for number, end in self.offsets(self.input).items())

        wait_for(drained, "the lag to drain")

    def settle(self):
        """Drain, stop the workers, and read the outputs to their very ends."""
        self.drain()
        for worker in self.workers:
            assert not worker.running or worker.stop() == 0
        for topic in self.output, self.dead_letter:
            for partition, end in self.offsets(topic).items():
                self._read_to(topic, partition, end)
        assert self._reader.failure is None, self._reader.failure
        assert self.due.any()
        return self.ledger.tally(self.due)

    def _read_to(self, topic, partition, end):
        reader = self._reader
        wait_for(lambda: reader.reached[topic, partition] >= end or reader.failure, f"the end of {topic}")

    def check(self, expected=EXACT):
        """Each event has its one right answer, and no log has a card or a payload."""
        tally = self.settle()
        assert tally == expected, str(tally)
        assert not [worker for worker in self.workers if SECRET in worker.log], "a log holds an event's data"

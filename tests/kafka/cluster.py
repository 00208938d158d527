"""Real Apache Kafka on loopback, started from its jars."""

import base64
import os
import signal
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

from tests.kafka import jars

START_SECONDS = 180
LOGGING = """
appender.out.type=Console
appender.out.name=out
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=%d %p %c{1} %m%n
rootLogger.level=WARN
rootLogger.appenderRef.out.ref=out
logger.server.name=kafka.server.KafkaRaftServer
logger.server.level=INFO
"""


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


class Cluster:
    """A context manager. Nodes count from 0, and each is both broker and controller.

    `properties` override the server's settings. `listeners` maps the names of further listeners to their
    protocols. For measuring speed, pass `java_options=("-Xmx1g",)` to get the JVM's full compiler.
    Classes that are compiled into `folder` are on the brokers' class path.
    """

    def __init__(
        self, folder, nodes=1, properties=None, listeners=None, java_options=("-Xmx512m", *jars.QUICK_START)
    ):
        self.folder = Path(folder).resolve()
        self.nodes = range(nodes)
        self._properties = properties or {}
        self._protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self._java_options = (
            *java_options,
            f"-Dlog4j2.configurationFile={self.folder / 'log4j2.properties'}",
        )
        ports = iter(free_ports(nodes * len(self._protocols)))
        self._ports = [{name: next(ports) for name in self._protocols} for _ in self.nodes]
        self.processes = {}

    @property
    def broker(self):
        """What to pass as --broker."""
        return ",".join(self.address(node) for node in self.nodes)

    def address(self, node=0, listener="PLAINTEXT"):
        return f"127.0.0.1:{self._ports[node][listener]}"

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "log4j2.properties").write_text(LOGGING)
        cluster_id = base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
        for node in self.nodes:
            self._format(node, cluster_id)
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self, *nodes):
        """Start the given nodes, or all that are down, and wait until they serve."""
        nodes = nodes or [node for node in self.nodes if node not in self.processes]
        for node in nodes:
            command = self._java("kafka.Kafka", self._file(node, "properties"), options=self._java_options)
            with self._file(node, "log").open("w") as log:
                self.processes[node] = subprocess.Popen(command, stdout=log, stderr=subprocess.STDOUT)
        for node in nodes:
            self._await_start(node)

    def stop(self, *nodes):
        """Shut the given nodes, or all, down in good order."""
        self._end(nodes, signal.SIGTERM)

    def kill(self, *nodes):
        self._end(nodes, signal.SIGKILL)

    def restart(self, *nodes):
        self.stop(*nodes)
        self.start(*nodes)

    def _end(self, nodes, how):
        ending = [self.processes.pop(node) for node in nodes or list(self.processes)]
        for process in ending:
            process.send_signal(how)
        for process in ending:
            try:
                process.wait(60)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def _java(self, *arguments, **options):
        command = jars.java(*arguments, **options)
        command[command.index("-cp") + 1] += f"{os.pathsep}{self.folder}"
        return command

    def _file(self, node, suffix):
        return self.folder / f"node-{node}.{suffix}"

    def _format(self, node, cluster_id):
        settings = self._file(node, "properties")
        settings.write_text("".join(f"{name}={value}\n" for name, value in self._settings(node).items()))
        command = self._java("kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", settings)
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"Kafka could not format its storage:\n{done.stdout}{done.stderr}")

    def _settings(self, node):
        replicas = min(3, len(self.nodes))
        in_sync = max(1, replicas - 1)
        return {
            "process.roles": "broker,controller",
            "node.id": node,
            "controller.quorum.voters": ",".join(f"{n}@{self.address(n, 'CONTROLLER')}" for n in self.nodes),
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(f"{name}://{self.address(node, name)}" for name in self._protocols),
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
            "log.dirs": self._file(node, "data"),
            "log.cleaner.dedupe.buffer.size": 16 << 20,
            "default.replication.factor": replicas,
            "min.insync.replicas": in_sync,
            "offsets.topic.replication.factor": replicas,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": in_sync,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "auto.create.topics.enable": "false",
            **self._properties,
        }

    def _await_start(self, node):
        deadline = time.monotonic() + START_SECONDS
        while "Kafka Server started" not in (log := self._file(node, "log").read_text()):
            if self.processes[node].poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Kafka node {node} did not start:\n{log[-4000:]}")
            time.sleep(0.1)

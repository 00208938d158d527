"""A fault that Faust or aiokafka would swallow must end the worker, and not leave it running idle."""

import asyncio
import subprocess
import sys

import pytest

from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.worker.agent.transport import BatchApp
from fraudscore.stream.worker.settings import Settings
from tests.kafka.clients import PATIENCE_SECONDS
from tests.stream.worker.running import summaries, summary_model

WORKER = """
import asyncio, signal, faust
from aiokafka.consumer.group_coordinator import GroupCoordinator
from fraudscore.cli.main import main
from fraudscore.stream.worker.session import Session

def raising(error):
    return lambda *_: (_ for _ in ()).throw(error)

async def fail_in_the_last_commit(self, stop):
    signal.raise_signal(signal.SIGTERM)
    await stop.wait()
    raise ValueError

{}
main()
"""
FAULTS = {
    "rebalance": "faust.App.on_rebalance_end = raising(ValueError())",
    "group thread": "GroupCoordinator._start_heartbeat_task = raising(asyncio.CancelledError())",
    "agent": "faust.Monitor.on_stream_event_in = raising(ValueError())",
    "shutdown": "Session.run = fail_in_the_last_commit",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failure_ends_the_worker_with_an_error(pipeline, saved, fault):
    pipeline.send(summaries(3))
    program = WORKER.format(FAULTS[fault])
    command = [sys.executable, "-c", program, "worker", saved(summary_model()), *pipeline.arguments()]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False)
    assert ended.returncode == 1 and "internal error" in ended.stderr, ended.stderr


def with_app(look):
    async def run():
        names = {"input": "in", "output": "out", "dead_letter": "dead", "group": "group"}
        return look(BatchApp(Settings(connection=Connection("127.0.0.1:1"), **names)))

    return asyncio.run(run())


def test_variables_meant_for_other_programs_do_not_configure_faust(monkeypatch):
    monkeypatch.setenv("APP_VERSION", "1.2.3")
    monkeypatch.setenv("WEB_PORT", "tcp://127.0.0.1:1")
    monkeypatch.setenv("PROCESSING_GUARANTEE", "exactly_once")
    assert with_app(lambda app: app.conf.processing_guarantee.value) == "at_least_once"


def test_no_part_of_faust_logs_under_our_name():
    services = with_app(lambda app: [app, *app.boot_strategy.server(), app.producer])
    assert {service.log.logger.name.partition(".")[0] for service in services} == {"faust"}

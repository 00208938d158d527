"""Each case runs in its own process, because the set-up under test is global."""

import json
import subprocess
import sys

import pytest

CARD = "4111111111111111"
START = f"""
import asyncio, logging, threading
from aiokafka import errors, structs
from fraudscore.stream.monitoring.logs import configure_logs
card = str({int(CARD) - 1} + 1)
own, kafka, faust = map(logging.getLogger, ["fraudscore.stream", "aiokafka.conn", "faust.agents"])
"""
LEAKS = """
record = structs.ConsumerRecord("t", 0, 7, 0, 0, card.encode(), card.encode(), None, 1, 1, ())
kafka.error("Bad record %r with %s", record, record.value)
kafka.error("Wrapped: %s", errors.KafkaError(f"Unexpected error {ValueError(card)!r}"))
faust.error("Cannot decode %s", repr(record))
faust.error(f"Event {record!r}")
try:
    try:
        {}[card]
    except KeyError as error:
        raise ValueError(card) from error
except ValueError as error:
    own.error("the scorer failed: %s", error, exc_info=True)
    faust.exception("Crashed reason=%r", error)

async def fail(value):
    raise ValueError(value)

async def main():
    asyncio.create_task(fail(card))
    asyncio.get_running_loop().call_soon(int, "x" + card)
    await asyncio.sleep(0.01)

asyncio.run(main())
thread = threading.Thread(target=int, args=["x" + card])
thread.start()
thread.join()
raise RuntimeError(card)
"""


def log_of(program, level="info", as_json=False):
    source = f"{START}\nconfigure_logs({level!r}, {as_json})\n{program}"
    return subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, check=False).stderr


@pytest.mark.parametrize(("level", "as_json"), [("info", False), ("debug", True)])
def test_no_logger_or_crash_repeats_a_card(level, as_json):
    log = log_of(LEAKS, level, as_json)
    assert CARD not in log and "Logging error" not in log
    kept = ["Bad record <ConsumerRecord>", "the scorer failed: ValueError", "KeyError", "never retrieved"]
    for text in [*kept, "Exception in callback", "a thread failed", "RuntimeError"]:
        assert text in log
    if as_json:
        assert all({"time", "level", "logger", "message"} <= set(json.loads(x)) for x in log.splitlines())


def test_a_new_clusters_wait_for_its_coordinator_is_no_error():
    program = """
kafka.error("Group Coordinator Request failed: %s", errors.GroupCoordinatorNotAvailableError())
kafka.error("Group Coordinator Request failed: %s", errors.NotCoordinatorForGroupError())
"""
    (line,) = log_of(program).splitlines()
    assert "NotCoordinator" in line


def test_libraries_are_heard_only_for_errors_and_not_for_every_retry():
    program = """
kafka.warning("Heartbeat failed for group %s because it is rebalancing", "g")
faust.info("Starting")
for _ in range(100):
    kafka.error("Unable connect to %s:%s: %s", "kafka", 9092, errors.KafkaConnectionError("refused"))
own.info("scoring with %s", "a\\nb\\x1b[2J")
"""
    assert [line.split(" ", 1)[1] for line in log_of(program).splitlines()] == [
        "error: aiokafka.conn: Unable connect to kafka:9092: KafkaConnectionError: refused",
        r"info: scoring with a\nb\x1b[2J",
    ]

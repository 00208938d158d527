import json
import os
import pty
import signal
import subprocess
import sys

import numpy as np

from fraudscore.stream.kafka.records.columns import Blobs, Records
from fraudscore.stream.monitoring.following import Tally
from tests.kafka.clients import produce

REASONS = [
    {"feature": "amount", "value": 812.5, "contribution": 2.1},
    {"feature": "country", "value": "FR", "contribution": 0.5},
    {"feature": "speed", "value": None, "contribution": 0.25},
]
HOSTILE = "\x1b]0;title\x07[bold]\nx"


def verdict(id, fraud=False):
    outcome = {"verdict": "fraud", "score": 0.93, "reasons": REASONS} if fraud else {}
    return json.dumps(
        {"id": id, "verdict": "not_fraud", "score": 0.01, "model": "3f9c", "reasons": [], **outcome}
    )


def test_alerts_and_counts_go_to_a_pipe_as_lines(broker, new_topic, cli):
    topic = new_topic()
    produce(broker, topic, [verdict("aborted", fraud=True)], abort=True)
    produce(
        broker, topic, [verdict(1), verdict("t2", fraud=True), verdict(3), verdict(4), b"junk", (b"k", None)]
    )
    options = "watch", "--broker", broker, "--topic", topic, "--seconds", 0.3
    alert, summary = cli(*options, "--since", "offset:0").stdout.splitlines()
    assert alert == "t2  fraud  0.930  amount = 812 (+2.1); country = FR (+0.5); speed = missing (+0.2)"
    assert (
        summary.startswith("4 verdicts") and "1 flagged (25.00%)" in summary and "2 records that" in summary
    )
    assert cli(*options).stdout.startswith("0 verdicts")


def test_a_terminal_gets_a_live_screen_that_an_id_cannot_drive(broker, new_topic):
    topic = new_topic()
    produce(broker, topic, [verdict(HOSTILE, fraud=True)])
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "fraudscore.cli",
        "watch",
        "--broker",
        broker,
        "--topic",
        topic,
        "--since",
        "offset:0",
    ]
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "160"}
    process = subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    try:
        screen = b""
        while b"(+2.1)" not in screen:
            screen += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    finally:
        process.kill()
        os.close(ours)
    assert rb"\x1b]0;title\x07[bold]\nx" in screen and b"\x1b]0;" not in screen


def test_the_rate_is_that_of_the_last_seconds():
    now = [0.0]
    tally = Tally(clock=lambda: now[0])
    for second in range(1, 61):
        now[0] = second
        values = Blobs.of([verdict(0).encode()] * (100 if second <= 30 else 5))
        zeros = np.zeros(len(values), np.int64)
        tally.add(Records(zeros, zeros, zeros, values, values, values))
    assert (tally.rate, tally.verdicts) == (5, 3150)

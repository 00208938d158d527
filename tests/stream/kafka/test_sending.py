import itertools
import os
import signal

import pytest

from fraudscore.stream.kafka import sending
from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.waiting import run_interruptibly
from tests.kafka.clients import read_committed


def test_sigterm_leaves_an_exact_count(broker, new_topic, monkeypatch):
    topic, said = new_topic(), []
    monkeypatch.setattr(sending.log, "warning", lambda text, *values: said.append(text % values))

    def events():
        for number in itertools.count():
            if number == 5:
                os.kill(os.getpid(), signal.SIGTERM)
            yield [b"k"] * 10, [b"v"] * 10

    with pytest.raises(SystemExit, match="143"):
        run_interruptibly(sending.send(Connection(broker), topic, events()))
    assert said == [f"interrupted. The first {len(read_committed(broker, topic, 40))} events were sent"]

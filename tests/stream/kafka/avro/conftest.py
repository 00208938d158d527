import pytest


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    monkeypatch.setattr("fraudscore.stream.kafka.avro.codec.SETTLING_SECONDS", 0)

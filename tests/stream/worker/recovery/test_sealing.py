"""Workers on two machines, each of which has made a secret of its own."""

from tests.kafka import clients
from tests.stream.worker.running import card_model, expected, transactions

MODEL, EVENTS = card_model(), transactions(200)


def test_a_second_secret_stops_its_worker_before_it_seals_anything(pipeline, saved, monkeypatch):
    monkeypatch.setenv("FRAUDSCORE_SECRET", "that of the first machine")
    with pipeline.worker(saved(MODEL)) as first:
        first.ready()
        monkeypatch.setenv("FRAUDSCORE_SECRET", "that of the second machine")
        with pipeline.worker(saved(MODEL)) as second:
            assert second.ended() == 1 and "sealed with another secret" in second.log
        pipeline.send(EVENTS[:100], "card")
        pipeline.verdicts(100)
    # State that is rebuilt in a new topic may have a new secret.
    clients.delete_topics(pipeline.broker, f"{pipeline.group}-card-state")
    with pipeline.worker(saved(MODEL)):
        pipeline.send(EVENTS[100:], "card")
        assert pipeline.verdicts(200) == expected(MODEL, EVENTS)

"""Replay and redrive when a broker stops, splits a transaction, or lets a second run take over."""

import asyncio
import errno

import pytest

from fraudscore.stream.kafka.wire.transactions import TransactionalWriter
from fraudscore.stream.replay.run import _Run
from tests.faults.sabotage import splitting
from tests.kafka.clients import create_topic, produce, read_committed, remake_topic
from tests.stream.examples import keyed, published, saved
from tests.stream.replay.test_redrive import letter, values
from tests.stream.worker.running import expected, summaries, summary_model

MODEL, EVENTS = summary_model(), summaries(300)


class Crash(BaseException):
    pass


def crash():
    raise Crash


def commands(broker, source, output, dead, folder):
    """Each has three hundred events to publish: to `output`, and back to `source`."""
    produce(broker, source, keyed(EVENTS))
    produce(broker, create_topic(broker, dead), [letter(source, b"%d" % number) for number in range(300)])
    return (
        ("replay", saved(MODEL, folder), "--broker", broker, "--input", source, "--output", output),
        ("redrive", "--broker", broker, "--dead-letter", dead, "--input", source),
    )


def check(broker, source, output):
    verdicts = read_committed(broker, output, 300)
    assert len(verdicts) == 300 and published(verdicts) == expected(MODEL, EVENTS)
    assert sorted(int(value) for value in values(broker, source, 600) if value.isdigit()) == list(range(300))


def before_commit(patch, topics, harm):
    """Await `harm` when records for one of `topics` are written, and only the transaction's end is left."""
    end = TransactionalWriter._end

    async def harmed(writer, commit):
        if commit and writer._filled and any(topic in topics for topic, _ in writer.sequences):
            patch.setattr(TransactionalWriter, "_end", end)
            await harm(writer)
        await end(writer, commit)

    patch.setattr(TransactionalWriter, "_end", harmed)


def test_both_go_through_a_brokers_crash(start_cluster, cli, tmp_path, monkeypatch):
    kafka = start_cluster()
    monkeypatch.setattr("fraudscore.stream.kafka.wire.cluster.PATIENCE_SECONDS", 120)
    monkeypatch.setattr("fraudscore.stream.kafka.wire.fetcher.PATIENCE_SECONDS", 120)
    monkeypatch.setattr("fraudscore.stream.kafka.wire.writer.TRANSACTION_TIMEOUT_MS", 120_000)
    restarts = []

    async def outage(_):
        kafka.kill()
        restarts.append(asyncio.create_task(asyncio.to_thread(kafka.start)))

    for command in commands(kafka.broker, create_topic(kafka.broker, "in"), "out", "dead", tmp_path):
        before_commit(monkeypatch, ("in", "out"), outage)
        cli(*command)
    assert len(restarts) == 2
    check(kafka.broker, "in", "out")


@pytest.mark.parametrize("config", [{}, {"compression.type": "zstd"}])
def test_records_that_a_later_abort_dropped_are_written_again(
    broker, line, cli, tmp_path, monkeypatch, config
):
    create_topic(broker, line.output, 2, config)
    for command in commands(broker, line.input, line.output, line.dead, tmp_path):
        with monkeypatch.context() as patch, pytest.raises(Crash):
            patch.setattr(TransactionalWriter, "commit", splitting({line.input, line.output}, False, crash))
            cli(*command)
        assert "are now written again" in cli(*command).stderr
        if command[0] == "replay":
            assert "written again" not in cli(*command).stderr
    check(broker, line.input, line.output)


def test_records_that_were_published_without_their_progress_stop_the_run(
    broker, line, cli, tmp_path, monkeypatch
):
    for command in commands(broker, line.input, line.output, line.dead, tmp_path):
        with monkeypatch.context() as patch, pytest.raises(Crash):
            patch.setattr(TransactionalWriter, "commit", splitting({line.input, line.output}, True, crash))
            cli(*command)
        assert "split a transaction (KAFKA-20734): it published 300" in cli(*command, status=1).stderr
    check(broker, line.input, line.output)


def test_a_run_that_another_overtakes_says_so(broker, line, cli, tmp_path, monkeypatch):
    async def overtake(writer):
        await TransactionalWriter(writer._cluster, writer.transaction, writer._topics, writer._group).start()

    for command in commands(broker, line.input, line.output, line.dead, tmp_path):
        before_commit(monkeypatch, (line.input, line.output), overtake)
        assert "a second run of this command, took over" in cli(*command, status=1).stderr
        cli(*command)
    check(broker, line.input, line.output)


def test_an_input_that_is_made_anew_stops_a_replay_and_leaves_no_file(
    broker, line, cli, tmp_path, monkeypatch
):
    score = _Run.score

    async def refill_then_score(run):
        await asyncio.to_thread(remake_topic, broker, line.input, 3)
        produce(broker, line.input, keyed(summaries(900, first=300)))
        await score(run)

    produce(broker, line.input, keyed(EVENTS))
    monkeypatch.setattr(_Run, "score", refill_then_score)
    (folder := tmp_path / "out").mkdir()
    ended = cli(
        "replay", saved(MODEL, tmp_path), "--input", line.input, "--out", folder / "v.parquet", status=1
    )
    assert "deleted and made anew" in ended.stderr and not list(folder.iterdir())


def test_a_disk_that_fills_as_the_file_is_put_in_place_leaves_none(broker, line, cli, tmp_path, monkeypatch):
    def fill(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    produce(broker, line.input, keyed(EVENTS))
    monkeypatch.setattr("fraudscore.stream.replay.files.shutil.copyfileobj", fill)
    (folder := tmp_path / "out").mkdir()
    ended = cli(
        "replay", saved(MODEL, tmp_path), "--input", line.input, "--out", folder / "v.jsonl", status=1
    )
    assert "No space left" in ended.stderr and not list(folder.iterdir())

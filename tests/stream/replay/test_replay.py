import json
import signal
import statistics

import polars as pl
import pytest
from confluent_kafka.admin import AdminClient
from msgspec.structs import replace

from fraudscore.model.decision.policy import Policy
from fraudscore.stream.kafka.wire.transactions import TransactionalWriter
from fraudscore.stream.scoring.step import Step
from tests.kafka.clients import committed_offsets, delete_topics, produce, read_committed, remove_before
from tests.model.examples import features_model
from tests.stream.examples import by_id, keyed, published, saved
from tests.stream.worker.running import card_model, expected, summaries, summary_model, transactions

SUMMARY, CARDS = summary_model(), card_model()


@pytest.fixture
def replay(cli, line, tmp_path):
    def run(model, *options, **checks):
        return cli("replay", saved(model, tmp_path), "--input", line.input, *options, **checks)

    return run


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "verdicts.jsonl"


def written(path):
    return by_id(path.read_text().splitlines())


def test_it_gives_the_live_verdicts_and_leaves_the_live_group_alone(
    broker, line, replay, new_topic, tmp_path, out
):
    events = transactions(900)
    produce(broker, line.input, keyed(events))
    worker = line.start_worker(saved(CARDS, tmp_path))
    live = published(read_committed(broker, line.output, len(events)))
    assert worker.stop() == 0

    def live_group():
        state = read_committed(broker, f"{line.group}-card-state")
        return (
            committed_offsets(broker, line.group, line.input),
            len(state),
            len(read_committed(broker, line.output)),
        )

    before, copy = live_group(), new_topic("replayed", None)
    replay(CARDS, "--output", copy)
    replayed = read_committed(broker, copy, len(events))
    assert published(replayed) == live
    assert all("fraudscore-replay" in dict(message.headers()) for message in replayed)

    replay(CARDS, "--since", "offset:100", "--until", "offset:150", "--out", out)
    wanted = published(m for m in read_committed(broker, line.input) if 100 <= m.offset() < 150)
    assert wanted and written(out) == {id: live[id] for id in wanted}

    assert "live verdicts" in replay(CARDS, "--output", line.output, status=1).stderr
    assert live_group() == before


@pytest.mark.parametrize(
    ("key", "partitioner", "options"), [("card", "consistent", []), ("id", "murmur2", ["--repartition"])]
)
def test_cards_are_whole_however_the_topic_is_keyed(
    broker, line, replay, out, monkeypatch, key, partitioner, options
):
    monkeypatch.setattr("fraudscore.stream.kafka.wire.fetcher.PARTITION_BYTES", 4000)
    events = transactions(900)
    produce(broker, line.input, keyed(events, key), {"partitioner": partitioner, "batch.num.messages": 20})
    replay(CARDS, "--out", out, *options)
    assert written(out) == expected(CARDS, events)


def test_history_lost_to_retention_is_reported_and_files_make_up_for_it(broker, line, replay, out, tmp_path):
    events = transactions(900)
    produce(broker, line.input, keyed(events))
    remove_before(broker, line.input, 50)
    whole = expected(CARDS, events)

    done = replay(CARDS, "--since", "offset:80", "--out", out, "--json")
    assert "retention has cut the cards' history short" in done.stderr
    assert json.loads(done.stdout)["history_cut_short"]
    assert not written(out).items() <= whole.items()

    pl.DataFrame(events[:600]).write_csv(tmp_path / "earlier.csv")
    done = replay(CARDS, "--since", "offset:80", "--out", out, "--warm", tmp_path / "earlier.csv")
    assert "retention" not in done.stderr
    assert written(out) and written(out).items() <= whole.items()


def test_retention_that_leaves_enough_history_is_not_reported(broker, line, replay, out):
    daily = [event | {"time": 1_772_000_000 + 86_400 * day} for day, event in enumerate(transactions(300, 1))]
    produce(broker, line.input, keyed(daily))
    remove_before(
        broker, line.input, 50, {message.partition() for message in read_committed(broker, line.input)}
    )
    assert "retention" not in replay(CARDS, "--since", "offset:100", "--out", out).stderr


def test_parquet_holds_what_json_lines_hold(broker, line, replay, out, monkeypatch):
    monkeypatch.setattr("fraudscore.stream.kafka.wire.fetcher.PARTITION_BYTES", 1000)
    monkeypatch.setattr("fraudscore.stream.replay.files.ROW_GROUP", 70)
    model = features_model(policy=Policy(0.3, block_threshold=0.6))
    events = [
        {
            "id": n if n % 2 else f"0{n}",
            "features": {"a": n % 20, "b": None, "country": "FR"},
            "note": [n] if n % 3 else "x",
        }
        for n in range(200)
    ]
    produce(broker, line.input, keyed(events), {"batch.num.messages": 10})
    replay(model, "--out", out, "--copy", "note")
    replay(model, "--out", out.with_suffix(".parquet"), "--copy", "note")
    rows = {row["id"]: row for row in pl.read_parquet(out.with_suffix(".parquet")).to_dicts()}
    assert len(rows) == len(events) and any(row["reasons"] for row in rows.values())
    for id, verdict in written(out).items():
        row, note = rows[str(id)], verdict.pop("fields")["note"]
        for reason in row["reasons"]:
            reason["value"] = reason.pop("category") or reason["value"]
        absent = dict.fromkeys(["rule", "shadow_rules", "unscored"])
        assert row == {**verdict, **absent, "id": str(id), "fields": {"note": str(note)}}


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_an_empty_range_gives_an_empty_file(replay, out, suffix):
    assert "replayed 0 events" in replay(SUMMARY, "--out", out.with_suffix(suffix)).stdout
    assert (
        pl.read_parquet(out.with_suffix(suffix)).is_empty() if suffix == ".parquet" else not out.read_bytes()
    )


def test_bad_events_are_counted_and_placed_but_never_shown(broker, line, replay, new_topic):
    events, dead = summaries(20), new_topic("replay-dead", None)
    produce(broker, line.input, [*keyed(events), {"value": b"secret", "partition": 1}])
    done = replay(SUMMARY, "--output", line.output, "--dead-letter", dead, "--json", status=3)
    counts = json.loads(done.stdout)
    assert (counts["events"], counts["verdicts"], counts["bad"]) == (21, 20, {"invalid_json": 1})
    assert counts["fraud"] == sum(
        verdict["verdict"] == "fraud" for verdict in expected(SUMMARY, events).values()
    )
    assert "partition 1, offset" in done.stderr and "secret" not in done.stderr
    assert [letter.value() for letter in read_committed(broker, dead, 1)] == [b"secret"]


def test_events_that_arrive_after_the_start_are_left_out(broker, line, replay, out, monkeypatch):
    monkeypatch.setattr("fraudscore.stream.kafka.wire.fetcher.PARTITION_BYTES", 1000)
    produce(broker, line.input, keyed(summaries(90)), {"batch.num.messages": 10})
    score = Step.score

    def score_as_more_arrive(*arguments):
        produce(broker, line.input, keyed(summaries(10, first=1000)))
        return score(*arguments)

    monkeypatch.setattr(Step, "score", score_as_more_arrive)
    replay(SUMMARY, "--out", out)
    assert written(out) == expected(SUMMARY, summaries(90))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_replay_leaves_an_earlier_file_as_it_was(
    broker, line, start, gate, tmp_path, out, how
):
    # An Avro record, whose schema can't be fetched, holds the replay still in the middle.
    produce(broker, line.input, [*keyed(summaries(150_000)), b"\0\0\0\0\x01body"])
    gate.failure = "drop"
    out.write_text("earlier")
    running = start(
        "replay", saved(SUMMARY, tmp_path), "--input", line.input, "--out", out, "--schema-registry", gate.url
    )
    running.says("paused")
    running.process.send_signal(how)
    assert running.ended() != 0 and "Traceback" not in running.log
    assert list(out.parent.iterdir()) == [out] and out.read_text() == "earlier"


class Crash(BaseException):
    pass


@pytest.mark.parametrize("options", [[], ["--repartition"]])
def test_a_replay_that_dies_in_a_transaction_resumes_without_repeats(
    broker, line, replay, monkeypatch, options
):
    monkeypatch.setattr("fraudscore.stream.kafka.wire.fetcher.PARTITION_BYTES", 4000)
    events = transactions(900)
    produce(broker, line.input, keyed(events, "id" if options else "card"), {"batch.num.messages": 20})
    monkeypatch.setattr("fraudscore.stream.replay.publishing.BACKLOG_BYTES", 0)
    write, calls = TransactionalWriter.write, []

    async def write_then_die(writer, batches):
        await write(writer, batches)
        calls.append(bool(batches))
        if sum(calls) == 2:
            raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(TransactionalWriter, "write", write_then_die)
        replay(CARDS, "--output", line.output, *options)
    assert 0 < len(read_committed(broker, line.output, 1)) < len(events)
    assert "resumed after" in replay(CARDS, "--output", line.output, *options).stdout
    assert published(read_committed(broker, line.output, len(events))) == expected(CARDS, events)


def test_running_again_adds_only_what_is_new(broker, line, replay):
    produce(broker, line.input, keyed(summaries(50)))
    replay(SUMMARY, "--output", line.output, "--until", "offset:5")
    replay(SUMMARY, "--output", line.output)
    assert "replayed 0 events" in replay(SUMMARY, "--output", line.output, "--until", "offset:5").stdout
    assert published(read_committed(broker, line.output, 50)) == expected(SUMMARY, summaries(50))
    delete_topics(broker, line.output)
    assert "replayed 50 events" in replay(SUMMARY, "--output", line.output).stdout


def test_a_run_with_the_remedy_for_its_bad_events_is_a_new_replay(broker, line, replay):
    events = transactions(60)
    produce(broker, line.input, keyed(events[:30]) + keyed(events[30:], "id"))
    assert "key_not_card 30" in replay(CARDS, "--output", line.output, status=3).stdout
    assert "60 verdicts" in replay(CARDS, "--output", line.output, "--repartition").stdout


def test_events_lost_to_retention_between_two_runs_are_reported(broker, line, replay):
    produce(broker, line.input, keyed(summaries(90)))
    replay(SUMMARY, "--output", line.output, "--until", "offset:5")
    remove_before(broker, line.input, 10)
    assert "since the last run stopped" in replay(SUMMARY, "--output", line.output).stderr


def test_a_replay_whose_progress_is_forgotten_does_not_repeat_itself(broker, line, replay):
    produce(broker, line.input, keyed(summaries(50)))
    replay(SUMMARY, "--output", line.output)
    mark = dict(read_committed(broker, line.output, 50)[0].headers())["fraudscore-replay"].decode()
    admin = AdminClient({"bootstrap.servers": broker})
    (deleted,) = admin.delete_consumer_groups([f"fraudscore-replay-{mark}"]).values()
    deleted.result()
    assert "no longer has its progress" in replay(SUMMARY, "--output", line.output, status=1).stderr


def test_a_second_model_shows_which_verdicts_change(broker, line, replay, tmp_path, out):
    events = transactions(400)
    middle = statistics.median(verdict["score"] for verdict in expected(CARDS, events).values())
    other = replace(CARDS, policy=Policy(middle))
    produce(broker, line.input, keyed(events))
    before, after = expected(CARDS, events), expected(other, events)
    differing = {id for id in before if before[id]["verdict"] != after[id]["verdict"]}
    done = replay(CARDS, "--compare", saved(other, tmp_path), "--changes", out)
    changes = written(out)
    assert differing and set(changes) == differing
    assert all(
        (change["before"], change["after"]) == (before[id], after[id]) for id, change in changes.items()
    )
    assert f"changed by model {other.hash}: {len(differing)} (" in done.stdout


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ([], 2, "either --output"),
        (["--out", "a.jsonl", "--output", "b"], 2, "either --output"),
        (["--out", "a.csv"], 2, ".jsonl or .parquet"),
        (["--out", "absent/a.jsonl"], 1, "folder that exists"),
        (["--out", "a.jsonl", "--repartition"], 2, "transaction models"),
        (["--output", "b", "--dead-letter", "b"], 2, "different topics"),
        (["--output", "b", "--verdict-format", "avro"], 2, "--schema-registry"),
    ],
)
def test_a_mistake_is_named(replay, monkeypatch, tmp_path, options, status, message):
    monkeypatch.chdir(tmp_path)
    assert message in replay(SUMMARY, *options, status=status).stderr

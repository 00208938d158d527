import json

import pytest

from tests.kafka.clients import produce

# id, day of March 2026 (the 2nd and 9th are Mondays), amount, model, verdict
PUBLISHED = [
    (1, 2, 100, "old", "fraud"),
    (2, 3, 40, "old", "not_fraud"),
    (3, 8, 10, "old", "fraud"),
    (4, 9, 70, "old", "fraud"),
    (5, 9, 30, "new", "fraud"),
    (6, 10, 5, "new", "not_fraud"),
    (7, 11, 20, "new", "fraud"),
    (8, 30, 90, "new", "fraud"),
]
LABELS = "id,label\n1,fraud\n2,fraud\n4,fraud\n5,fraud\n7,unknown\n"


@pytest.fixture
def grade(fraudscore, first_registry, tmp_path):
    rows = [f"{id_},c1,2026-03-{day:02}T12:00:00Z,m1,{amount},cafe" for id_, day, amount, *_ in PUBLISHED]
    (tmp_path / "events.csv").write_text("\n".join(["id,card,time,location,amount,category", *rows]))
    (tmp_path / "labels.csv").write_text(LABELS)
    arguments = (
        first_registry,
        tmp_path / "events.csv",
        "--labels",
        tmp_path / "labels.csv",
        "--maturity",
        10,
    )
    return lambda *options, **status: fraudscore("evaluate", *arguments, "--verdicts", *options, **status)


def verdict_lines():
    """With one verdict repeated, and one whose event is not in the data."""
    rows = [*PUBLISHED, PUBLISHED[0], (99, 0, 0, "new", "fraud")]
    return [
        json.dumps({"id": r[0], "verdict": r[4], "score": 0.5, "model": r[3], "reasons": []}) for r in rows
    ]


def check(grades):
    names = (
        "week",
        "model",
        "verdicts",
        "too_recent",
        "no_label",
        "precision",
        "recall",
        "fraud_value_caught",
    )
    assert [tuple(week[name] for name in names) for week in grades["weeks"]] == [
        ("2026-03-02", "old", 3, 0, 0, 0.5, 0.5, 100),
        ("2026-03-09", "old", 1, 0, 0, 1, 1, 70),
        ("2026-03-09", "new", 3, 0, 1, 1, 1, 30),
        ("2026-03-30", "new", 1, 1, 0, None, None, 0),
    ]
    assert [(model["model"], model["caught"]) for model in grades["models"]] == [("old", 2), ("new", 1)]
    assert (grades["precision"], grades["recall"], grades["without_event"]) == (0.75, 0.75, 1)


def test_verdicts_in_a_file_are_graded_by_model_and_week(grade, tmp_path):
    (tmp_path / "verdicts.jsonl").write_text("\n".join(verdict_lines()))
    check(json.loads(grade(tmp_path / "verdicts.jsonl", "--json").stdout))
    shown = grade(tmp_path / "verdicts.jsonl", "--report", tmp_path / "report.html").stdout
    assert "2026-03-30" in shown
    assert "<td>2026-03-30</td>" in (tmp_path / "report.html").read_text()


def test_verdicts_in_a_topic_are_graded_the_same(grade, broker, new_topic):
    topic = new_topic("verdicts")
    produce(broker, topic, [(None, line.encode()) for line in verdict_lines()])
    check(json.loads(grade(f"topic:{topic}", "--broker", broker, "--json").stdout))


def test_a_file_of_something_else_is_refused(grade, tmp_path):
    assert "holds no verdicts" in grade(tmp_path / "events.csv", status=1).stderr


def test_verdicts_are_graded_by_rule_and_action(grade, tmp_path):
    marks = [{"rule": "big", "action": "review"}, {"shadow_rules": ["new", "old"], "action": "allow"}] * 2
    lines = [json.dumps(json.loads(line) | mark) for line, mark in zip(verdict_lines(), marks, strict=False)]
    (tmp_path / "verdicts.jsonl").write_text("\n".join(lines))
    grades = json.loads(grade(tmp_path / "verdicts.jsonl", "--json").stdout)
    found = {
        key: [(row.get("rule") or row["action"], row["verdicts"], row["frauds"]) for row in grades[key]]
        for key in ("actions", "rules", "shadow_rules")
    }
    assert found == {
        "actions": [("allow", 2, 2), ("review", 2, 1)],
        "rules": [("big", 2, 1)],
        "shadow_rules": [("new", 2, 2), ("old", 2, 2)],
    }

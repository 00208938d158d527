import logging
from datetime import date, timedelta

import pytest

from fraudscore.model.errors import FraudscoreError
from fraudscore.trainer.dataset.history import Messages, Source, read_history

DAY = 86_400_000
START = (date(2026, 1, 1) - date(1970, 1, 1)).days


def day(number):
    return date(2026, 1, 1) + timedelta(number)


@pytest.fixture
def history(saved):
    """One payment a day for 100 days, with the ids t0 to t99."""

    def read(*label_files, own=None, more="", **options):
        rows = [f"t{at},c,{day(at)},m,5" + (f",{own.get(at, ',')}" if own else "") for at in range(100)]
        header = "tx_id,card,time,location,amount" + (",label,label_time" if own else "")
        labels = [
            saved(text, f"labels{at}.csv") if isinstance(text, str) else text
            for at, text in enumerate(label_files)
        ]
        return read_history(Source(saved("\n".join([header, *rows, more])), labels=labels, **options))

    return read


def known(history, row):
    return history.label_times[row] / DAY - START


def test_a_list_of_frauds_makes_mature_rows_clean_and_leaves_newer_ones_out(history, caplog):
    with caplog.at_level(logging.INFO):
        read = history("transaction_id\nt3\nt90\nt999\n")
    assert list(read.labels) == [0, 0, 0, 1] + [0] * 66 + [-1] * 30
    assert (read.outcomes[90], read.outcomes[91]) == (1, -1)
    assert (known(read, 3), known(read, 4)) == (3 + 7, 4 + 30)
    assert "3 read, of which 1 matched no row" in caplog.text
    assert (history("id\nt3\n", maturity_days=0).labels >= 0).all()


def test_a_history_too_short_to_mature_says_so(history):
    with pytest.raises(FraudscoreError, match="lower --maturity"):
        history("id\nt3\n", maturity_days=120)


def test_later_labels_age_the_rows_and_a_stray_future_date_does_not(history):
    assert (history(f"id,label_time\nt3,{day(119)}\n").labels >= 0).sum() == 90
    assert (history("id\nt3\n", more="stray,c,2099-01-01,m,5").labels >= 0).sum() == 70


def test_the_latest_label_wins_whatever_the_order_of_the_files(history):
    chargebacks = f"id,chargeback_date\nt1,{day(20)}\nt2,{day(20)}\nt5,{day(50)}\n"
    reviews = f"id,outcome,reviewed_at\nt1,clean,{day(25)}\nt2,clean,{day(4)}\nt4,blocked,{day(4)}\n"
    for files in ((chargebacks, reviews), (reviews, chargebacks)):
        read = history(*files)
        assert list(read.labels[:6]) == [0, 0, 1, 0, -1, 1]
        rows, labels, times = read.replaced_labels
        assert sorted(zip(rows, labels, times / DAY - START, strict=True)) == [
            (1, 1, 20),
            (2, 0, 4),
            (5, 0, 35),
        ]


def test_a_blocked_payment_is_never_presumed_clean(history):
    assert list(history("id\nt0\n", own={1: "blocked,"}).labels[:3]) == [1, -1, 0]


def test_a_column_of_labels_has_its_own_times_or_the_delay(history):
    own = {0: f"1,{day(2)}", 1: "0,", 2: f"0,{day(60)}", 99: "1,"}
    read = history(own=own, label_delay_days=3)
    assert (list(read.labels[:4]), read.labels[99], known(read, 0), known(read, 1)) == (
        [1, 0, 0, -1],
        1,
        2,
        4,
    )
    assert list(history(f"id,label_time\nt1,{day(2)}\nt2,{day(3)}\n", own=own).labels[:3]) == [1, 1, 0]


def test_a_file_that_labels_most_rows_presumes_nothing(history):
    read = history("id,label\n" + "".join(f"t{at},{at % 2}\n" for at in range(1, 100)))
    assert list(read.labels) == [-1] + [at % 2 for at in range(1, 100)]


def test_the_transactions_own_time_is_not_taken_for_the_labels(history):
    read = history(f"id,tx_id,time\n1,t3,{day(3)}\n2,t4,{day(6)}\n")
    assert (known(read, 3), known(read, 4)) == (10, 6)


def test_labels_from_a_topic_skip_broken_messages(history):
    read = history(
        Messages("labels", [[b'{"id":"t1","label":true}', b"{", None], [b'{"id":"t2","label":"fraud"}']])
    )
    assert list(read.labels[:4]) == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,status\nt1,fraud\nt2,clean\n", "--field label=status"),
        ("id,label\nt1,fraud\nt2,maybe\n", "line 3: column 'label' is not a label"),
        ("case,amount\nd1,5\n", "--field id=NAME"),
    ],
)
def test_doubtful_label_files_are_refused(history, text, message):
    with pytest.raises(FraudscoreError, match=message):
        history(text)


def test_reviews_that_clear_some_rows_are_not_taken_for_a_list_of_frauds(history):
    reviews = "id,decision\nt1,Confirmed fraud\nt2,False positive\n"
    with pytest.raises(FraudscoreError, match="--field label=decision"):
        history(reviews + "t3,escalated\nt4,escalated\nt5,escalated\n")
    assert list(history(reviews, fields={"label": "decision"}).labels[1:3]) == [1, 0]


def test_a_bare_list_of_ids_is_asked_for_a_header(history):
    with pytest.raises(FraudscoreError, match="add a first line"):
        history("t1\nt2\n")


@pytest.mark.parametrize("text", ["id,charge_id\nd1,t3\nd2,t5\n", "id,about,amount\nd1,t3,5\nd2,t5,5\n"])
def test_disputes_join_by_the_column_that_holds_the_payments_ids(history, text):
    read = history(text)
    assert list(read.labels[:6]) == [0, 0, 0, 1, 0, 1]
    assert any("0 matched no row and 2 matched" in finding.text for finding in read.findings)


def test_labels_that_match_nothing_stop_the_command(history):
    with pytest.raises(FraudscoreError, match=r"labels1\.csv: none of its 2 labels .* --field id=NAME"):
        history("id\nt1\n", "id,charge_id\nd1,x3\nd2,x5\n")


def test_numbers_that_match_by_chance_are_not_joined(saved):
    data = saved("id,card,time,location,amount\n" + "".join(f"{at},c,{day(at)},m,5\n" for at in range(100)))

    def frauds(text):
        return (
            read_history(Source(data, labels=[saved(text, "disputes.csv")]))
            .labels.clip(0)
            .nonzero()[0]
            .tolist()
        )

    assert frauds("id,amount,charge_id\n1,20,30\n2,25,40\n") == [30, 40]
    assert frauds("id,amount,merchant_id\n30,20,3\n40,25,4\n") == [30, 40]
    with pytest.raises(FraudscoreError, match="--field id=charge_id"):
        frauds("id,charge_id\n7,30\n19,40\n")

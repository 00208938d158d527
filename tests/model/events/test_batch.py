import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fraudscore.model import Scorer
from fraudscore.model.decision.baseline import Baseline
from fraudscore.model.events.batch import fingerprints
from tests.model.examples import encoded, summary_model


@given(st.lists(st.integers(0, 4), max_size=8))
def test_taking_rows_equals_decoding_them(rows):
    scorer = Scorer(summary_model(), copy=["id"])
    amounts = [{"shop": 9}, [1, 2, 3], [-1, 0, 0], [0, 0, 0], [12, 0, 1e1]]
    texts = encoded(*({"id": row, "amounts": each} for row, each in enumerate(amounts)))
    taken, decoded = (
        scorer.decode(texts).take(np.array(rows, int)),
        scorer.decode([texts[row] for row in rows]),
    )
    assert taken.problems == decoded.problems
    assert scorer.score(taken).json_lines() == scorer.score(decoded).json_lines()


def test_a_number_and_its_text_are_the_same_card():
    seven, text, padded = fingerprints([7, "7", "007"])
    assert seven == text != padded
    assert fingerprints([7, -(2**70)]).tolist() == fingerprints(["7", str(-(2**70))]).tolist()
    assert fingerprints(np.array([7])) == fingerprints(range(7, 8)) == seven


def test_drift_rises_only_for_what_moved():
    random = np.random.default_rng(0)
    spread = Baseline.of(random.normal(size=(20_000, 3)), random.random(20_000))
    later = random.normal(size=(5000, 3))
    later[:, 1] += 1
    later[::2, 2] = np.nan
    still, shifted, emptied, score = spread.drift(spread.counts(later, random.random(5000)))
    assert max(still, score) < 0.02
    assert min(shifted, emptied) > 0.5

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fraudscore.model.features.transaction.key_index import ABSENT, KeyIndex

KEYS = st.integers(0, 2**64 - 1) | st.sampled_from([0, 1, 2, 3, 2**63, 2**64 - 2, 2**64 - 1])


@given(st.sets(KEYS), st.lists(KEYS))
def test_it_finds_what_a_dict_does(keys, others):
    places = {key: place for place, key in enumerate(sorted(keys))}
    wanted = [*keys, *others]
    found = KeyIndex(np.array(list(places), np.uint64)).find(np.array(wanted, np.uint64))
    assert found.tolist() == [places.get(key, ABSENT) for key in wanted]

"""Finding fingerprints in a fixed set, several times as fast as a binary search."""

import numpy as np

from fraudscore.model.arrays import Codes, Keys, kernel

ABSENT = -1


class KeyIndex:
    """Over sorted keys. Fingerprints are spread evenly, so their top bits say nearly where each one is."""

    def __init__(self, keys: Keys) -> None:
        bits = len(keys).bit_length() + 1
        self._shift = np.uint64(64 - bits)
        # The extra key ends every search.
        self._keys = np.append(keys, np.uint64(2**64 - 1))
        self._directory = keys.searchsorted(np.arange(1 << bits, dtype=np.uint64) << self._shift).astype(
            np.int32
        )

    def find(self, wanted: Keys) -> Codes:
        """Each one's place among the keys, or ABSENT."""
        places = np.empty(len(wanted), np.int32)
        _find(self._keys, self._directory, self._shift, wanted, places)
        return places


@kernel
def _find(keys: Keys, directory: Codes, shift: np.uint64, wanted: Keys, places: Codes) -> None:
    count = np.uint64(len(keys) - 1)
    for index in range(len(wanted)):
        key = wanted[index]
        place = np.uint64(directory[key >> shift])
        # The first step needs no branch, which saves a wrong guess at most shared places.
        place += np.uint64(keys[place] < key)
        while keys[place] < key:
            place += np.uint64(1)
        places[index] = np.int32(place) if (keys[place] == key) & (place < count) else ABSENT

"""The Faust app whose agent scores, and the transport beneath it."""

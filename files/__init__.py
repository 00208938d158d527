"""Files as people really save them, read as events.

Reading is a straight line, in which each step returns a value. `formats` opens the input and sniffs it,
which gives tables. `tables` picks out the payments, applies any changes and joins other tables. `columns`
plans which of a table's columns supply what a model needs. `events` parses those by the rules of `cells`,
and checks the result. `side_tables` holds locations, labels and rates.
The names here load on first use, so a command that reads no file doesn't wait for Polars.
"""

lazy from fraudscore.files.cells.text import CLEAN, FRAUD, UNKNOWN, UNLABELLED, as_text
lazy from fraudscore.files.checks.order import is_out_of_order, time_order
lazy from fraudscore.files.checks.strays import latest_time, times_of
lazy from fraudscore.files.chunks import BadRows, Chunk
lazy from fraudscore.files.columns.roles import find_roles, words_in
lazy from fraudscore.files.events.arrivals import Arrivals, arrivals, watched
lazy from fraudscore.files.events.batches import read_events
lazy from fraudscore.files.events.joining import ids_as_series, join_events
lazy from fraudscore.files.events.labelled import Labelled, read_labelled
lazy from fraudscore.files.events.sending import read_messages
lazy from fraudscore.files.findings import Finding, gathering, note
lazy from fraudscore.files.names import Header, listed, unnamed
lazy from fraudscore.files.side_tables.labels import read_label_files
lazy from fraudscore.files.side_tables.locations import is_geographic
lazy from fraudscore.files.side_tables.whole import read_chunks, read_table
lazy from fraudscore.files.source import Input, Messages, Source, Spelling, is_live, name_of

__all__ = [
    "CLEAN",
    "FRAUD",
    "UNKNOWN",
    "UNLABELLED",
    "Arrivals",
    "BadRows",
    "Chunk",
    "Finding",
    "Header",
    "Input",
    "Labelled",
    "Messages",
    "Source",
    "Spelling",
    "arrivals",
    "as_text",
    "find_roles",
    "gathering",
    "ids_as_series",
    "is_geographic",
    "is_live",
    "is_out_of_order",
    "join_events",
    "latest_time",
    "listed",
    "name_of",
    "note",
    "read_chunks",
    "read_events",
    "read_label_files",
    "read_labelled",
    "read_messages",
    "read_table",
    "time_order",
    "times_of",
    "unnamed",
    "watched",
    "words_in",
]

import polars as pl
import pytest

from fraudscore.files import Source, as_text
from fraudscore.files.tables.payments import open_payments


@pytest.fixture(scope="session")
def payments():
    """An input's payments as rows of text, by column."""

    def read(data, **options):
        source, frames = Source(data, **options), []
        for table in open_payments(source.data, source):
            for chunk in table.chunks():
                chunk.require_clean()
                frames.append(pl.DataFrame([as_text(column) for column in chunk.frame]))
        return pl.concat(frames, how="diagonal").to_dict(as_series=False)

    return read

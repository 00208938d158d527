from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from fraudscore.cli.options.data import Data, FileOptions, Sort
from fraudscore.cli.options.groups import expand
from fraudscore.cli.options.kafka import KafkaOptions
lazy from fraudscore.files import read_messages
lazy from fraudscore.model.storage.registry import open_model
lazy from fraudscore.stream.kafka.sending import Keyed, send
lazy from fraudscore.stream.waiting import run_interruptibly


@expand
def command(
    *,
    data: Data,
    topic: Annotated[str, typer.Option(metavar="NAME", help="The topic to write. It is created if missing.")],
    files: FileOptions,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Read the data as this model or registry would.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also send a column that scoring doesn't need. Repeatable."),
    ] = None,
    all_columns: Annotated[
        bool, typer.Option("--all-columns", help="Send every column, personal details and the label too.")
    ] = False,
    sort: Sort = None,
    partitions: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="For a new topic. By default, as the broker chooses."),
    ] = None,
    kafka: KafkaOptions,
) -> None:
    """Write a data file to a topic as JSON events, with only what scoring needs."""
    connection, bad_rows = kafka.connection(), 0

    def events() -> Iterator[Keyed]:
        nonlocal bad_rows
        reader = open_model(model) if model else None
        for batch in read_messages(files.source(data), reader, column or (), all_columns, sort):
            bad_rows += batch.bad
            yield batch.keys, batch.values

    sent = run_interruptibly(send(connection, topic, events(), partitions))
    bad_rows += sent.too_large
    print(f"sent {sent.events:,} events to {topic}" + (f", and left out {bad_rows:,}" if bad_rows else ""))
    raise typer.Exit(3 if bad_rows else 0)

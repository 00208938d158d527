from typing import Annotated

import typer

from fraudscore.cli.options.groups import expand
from fraudscore.cli.options.kafka import KafkaOptions
lazy from fraudscore.cli.views.verdicts import counted
lazy from fraudscore.stream.replay.redrive import redrive
lazy from fraudscore.stream.waiting import run_interruptibly


@expand
def command(
    *,
    dead_letter: Annotated[
        str, typer.Option(envvar="FRAUDSCORE_DEAD_LETTER", metavar="TOPIC", help="The dead-letter topic.")
    ],
    target: Annotated[
        str,
        typer.Option(
            "--input", envvar="FRAUDSCORE_INPUT", metavar="TOPIC", help="The topic that they came from."
        ),
    ],
    reason: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only letters with this reason. Repeatable.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the letters, and send nothing.")] = False,
    kafka: KafkaOptions,
) -> None:
    """Send dead letters through again after a fix. Each is sent once, however often this is run."""
    counts = run_interruptibly(redrive(kafka.connection(), dead_letter, target, reason or (), dry_run))
    print(f"{'would send' if dry_run else 'sent'} to {target}: {counted(counts.sent)}")
    if counts.waiting:
        print(f"other reasons: {counted(counts.waiting)}")
    for label, count in (
        ("sent before", counts.sent_before),
        (f"not a worker's letters from {target}", counts.foreign),
        ("too large to send again", counts.too_large),
    ):
        if count:
            print(f"{label}: {count:,}")
    raise typer.Exit(3 if counts.too_large else 0)

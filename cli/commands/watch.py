import time
from contextlib import aclosing, nullcontext, suppress
from typing import Annotated
lazy import asyncio

import typer
lazy from rich.console import Console
lazy from rich.live import Live

from fraudscore.cli.options.groups import expand
from fraudscore.cli.options.kafka import KafkaOptions, Since
lazy from fraudscore.cli.views import verdicts as view
lazy from fraudscore.stream.kafka.ranges import Bounds
lazy from fraudscore.stream.monitoring.following import Tally, follow

SUMMARY_SECONDS = 5


@expand
def command(
    *,
    topic: Annotated[
        str,
        typer.Option("--topic", envvar="FRAUDSCORE_OUTPUT", metavar="NAME", help="The topic of verdicts."),
    ],
    since: Since = None,
    seconds: Annotated[
        float | None, typer.Option(min=0, metavar="N", help="Stop after this long, rather than at Ctrl-C.")
    ] = None,
    kafka: KafkaOptions,
) -> None:
    """Follow a topic of verdicts: their rate, the share flagged, and the newest alerts with their reasons."""
    connection, start = kafka.connection(), Bounds.parse(since, None).since
    console, tally = Console(), Tally()
    live = Live(console=console, transient=False) if console.is_terminal else None

    async def watch() -> None:
        began = summed_at = None
        async with aclosing(follow(connection, topic, start)) as batches:
            async for records in batches:
                alerts, now = tally.add(records), time.monotonic()
                began, summed_at = began or now, summed_at or now
                if live:
                    live.update(view.screen(topic, tally))
                else:
                    lines = [view.alert_line(alert) for alert in alerts]
                    if now - summed_at >= SUMMARY_SECONDS:
                        lines, summed_at = [*lines, view.summary(tally)], now
                    print(*lines, sep="\n", end="\n" if lines else "", flush=True)
                if seconds is not None and now - began >= seconds:
                    return

    with live or nullcontext(), suppress(KeyboardInterrupt):
        asyncio.run(watch())
    if not live:
        print(view.summary(tally))

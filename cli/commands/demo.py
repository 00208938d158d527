import signal
import sys
from typing import Annotated

import typer

lazy from fraudscore.cli.demo import run


def command(
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For the simulated data.")] = 0,
) -> None:
    """Simulate transactions, train, and score a stream with a real worker. Needs no Docker or Java."""
    # Leave by way of the clean-up, which stops the worker and removes the files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    run(seed)

from typing import Annotated

import typer

lazy from fraudscore.cli.demo import run


def command(
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For the simulated data.")] = 0,
) -> None:
    """Simulate transactions, train, and score a stream with a real worker. Needs no Docker or Java."""
    run(seed)

"""The entry point: finds the commands, and turns a user's mistake into one message and an exit status."""

import atexit
import gc
import importlib
import logging
import os
import pkgutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from fraudscore.cli import commands
from fraudscore.model.errors import FraudscoreError


def build_app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )

    @app.callback()
    def fraudscore() -> None:
        """Train fraud models, and score files and Kafka topics with them."""

    for found in pkgutil.iter_modules(commands.__path__):
        command = importlib.import_module(f"{commands.__name__}.{found.name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=found.name)
        else:
            app.command(found.name)(command)
    return app


@contextmanager
def _checked_output() -> Iterator[None]:
    """Make a failure to write standard output an ordinary error. Python would skip it, or print a trace."""
    if sys.stdout is None:
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")  # Every write fails, as it should.
    try:
        yield
    finally:
        try:
            sys.stdout.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again at exit.
            if isinstance(error, BrokenPipeError):  # The reader has had enough, as `head` does.
                sys.exit(1)
            raise FraudscoreError(f"can't write standard output: {error.strerror}") from None


def main() -> None:
    atexit.register(gc.freeze)  # or Python spends a tenth of a second collecting the libraries' objects
    # Having freed a block this large, glibc keeps smaller ones for the next batch: see mallopt(3).
    bytes(12 << 20)
    log = logging.getLogger("fraudscore")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    # Leave by way of the clean-up, so that no half-written file or child process stays behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with _checked_output():
            build_app()(prog_name="fraudscore")
    except FraudscoreError as error:
        log.error("error: %s", error)
        sys.exit(error.status)
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        log.error("error: %s%s", place, error.strerror or error)
        sys.exit(1)

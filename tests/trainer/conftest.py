import json

import pytest
from typer.testing import CliRunner

from fraudscore.cli.main import build_app


@pytest.fixture(scope="session")
def command():
    """Run a command in this process, which is quicker than the `fraudscore` fixture, and parse any JSON."""
    app = build_app()

    def run(*arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return run

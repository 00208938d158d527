import os
import subprocess
import sys
from pathlib import Path

import platformdirs
import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.kafka.fixtures"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# Every process that a test starts inherits it, so none reads or makes a secret in the real home.
os.environ["FRAUDSCORE_SECRET"] = "the secret of the tests"
os.environ.pop("FRAUDSCORE_SECRET_FILE", None)


@pytest.fixture
def no_secret(monkeypatch, tmp_path):
    """A user with an empty home. Gives the file in which a secret would be made."""
    monkeypatch.delenv("FRAUDSCORE_SECRET")
    for name in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return platformdirs.user_config_path("fraudscore") / "secret"


@pytest.fixture(scope="session")
def datasets():
    """The folder of public data sets."""
    folder = os.environ.get("FRAUDSCORE_DATASETS")
    if not folder:
        pytest.skip("FRAUDSCORE_DATASETS is unset, so the public data sets can't be found")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def fraudscore():
    """Run the command line in its own process, and check its exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "fraudscore.cli", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run

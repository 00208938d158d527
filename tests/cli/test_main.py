import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[1] / "formats/v1"
MODEL = next((SAMPLES / "registry/models").glob("000002-*"))
PROGRAM = [sys.executable, "-m", "fraudscore.cli"]


@pytest.mark.parametrize(
    "command", [["inspect", MODEL], ["score", MODEL, SAMPLES / "2-events.jsonl"]], ids=["text", "verdicts"]
)
@pytest.mark.parametrize(
    ("redirection", "cause"),
    [(">&-", "can't write standard output"), (">/dev/full", "No space left on device")],
)
def test_an_output_that_cannot_be_written_is_one_plain_error(command, redirection, cause):
    shell = ["sh", "-c", f'exec "$@" {redirection}', "sh", *PROGRAM, *command]
    done = subprocess.run(shell, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert done.stderr.startswith("error: ") and cause in done.stderr and done.stderr.count("\n") == 1


def test_a_terminated_command_leaves_no_partial_file(tmp_path):
    process = subprocess.Popen([*PROGRAM, "simulate", tmp_path, "--rows", "1000000", "--format", "jsonl"])
    while process.poll() is None and not list(tmp_path.glob(".*.partial")):
        time.sleep(0.002)
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM
    assert not list(tmp_path.glob(".*"))


def test_a_full_disk_names_the_file_and_leaves_none(tmp_path):
    shell = ["sh", "-c", 'ulimit -f 8; exec "$@"', "sh", *PROGRAM, "simulate", tmp_path, "--rows", "5000"]
    done = subprocess.run(shell, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and done.stderr.startswith(f"error: can't write {tmp_path}/transactions.csv")
    assert not list(tmp_path.iterdir())

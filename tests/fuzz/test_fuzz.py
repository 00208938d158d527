"""Runs the fuzz_*.py files beside it, in a process whose kernels check every index."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def checked(*arguments):
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_the_checks_are_on():
    code = "from fraudscore.model.arrays import kernel, np; kernel(lambda array: array[1])(np.zeros(1))"
    assert "IndexError" in checked("-c", code).stderr


@pytest.mark.timeout(600)
def test_no_input_makes_a_parser_fail_or_read_out_of_bounds():
    done = checked("-m", "pytest", "-q", "-n0", "-p", "no:cacheprovider", *sorted(HERE.glob("fuzz_*.py")))
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-2000:]

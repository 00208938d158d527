import os
import subprocess
import sys

import pytest

PROGRAM = """
from fraudscore.model.arrays import kernel
from limits import LIMIT

@kernel
def inner():
    return LIMIT

@kernel
def outer():
    return inner()

print(outer(), "compiled" if outer._cache_misses else "loaded")
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    def run_with(limit, cache=tmp_path / "cache", before=""):
        (tmp_path / "limits.py").write_text(f"LIMIT = {limit}")
        command = [sys.executable, "-B", "-c", f"{before}\nimport program"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        assert done.stderr == ""
        return done.stdout.strip()

    return run_with


def test_a_kernel_is_loaded_until_a_constant_from_another_module_changes(run):
    assert [run(1), run(1), run(2)] == ["1 compiled", "1 loaded", "2 compiled"]


def test_empty_and_cut_files_are_compiled_anew(run, tmp_path):
    run(1)
    inner, outer = sorted((tmp_path / "cache").iterdir())
    inner.write_bytes(b"")
    outer.write_bytes(outer.read_bytes()[:-9])
    assert [run(1), run(1)] == ["1 compiled", "1 loaded"]


def test_a_folder_that_cannot_be_made_only_costs_the_compiling(run, tmp_path):
    assert run(1, cache=tmp_path / "program.py" / "cache") == "1 compiled"


def test_a_full_disk_only_costs_the_compiling(run, tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run(1, before=full) == "1 compiled"
    assert not list((tmp_path / "cache").iterdir())

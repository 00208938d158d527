"""The package works when it is installed away from the checkout and its lock file."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(not shutil.which("uv"), reason="uv is not on the PATH")


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.timeout(600)
def test_a_wheel_holds_every_source_file_and_runs_the_demo(tmp_path):
    folders = ("cli", "files", "model", "stream", "trainer")
    source = tmp_path / "source"
    for folder in folders:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    files = [path for folder in folders for path in (source / folder).rglob("*") if path.is_file()]
    run("uv", "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, cwd=source)

    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {f"fraudscore/{path.relative_to(source).as_posix()}" for path in files}

    run("uv", "venv", "--python", sys.executable, "installed", cwd=tmp_path)
    run("uv", "pip", "install", "--python", "installed", wheel, cwd=tmp_path)
    assert "fraud" in run(tmp_path / "installed/bin/fraudscore", "demo", cwd=tmp_path)

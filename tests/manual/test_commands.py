"""The manual's commands run as written, and its links lead somewhere."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from fraudscore.cli.main import build_app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SLOW = {"backtest.md", "replay.md"}
KAFKA_NAME = re.compile(r"(--(?:topic|input|output|dead-letter|group) |topic:)([\w.-]+)")


def script_of(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return "".join(block for block in blocks if re.search("^fraudscore ", block, re.MULTILINE))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=pytest.mark.slow if page.name in SLOW else ())
        for page in PAGES
        if script_of(page)
    ],
)
def test_a_pages_shell_blocks_run_in_order(page, tmp_path, request):
    script = script_of(page)
    if "localhost:9092" in script:
        new_topic, names = request.getfixturevalue("new_topic"), {}
        for _, name in KAFKA_NAME.findall(script):
            names[name] = names.get(name) or new_topic(name, partitions=None)
        script = KAFKA_NAME.sub(lambda found: found[1] + names[found[2]], script)
        script = script.replace("9464", str(free_port()))
        script = script.replace("localhost:9092", request.getfixturevalue("broker"))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with (tmp_path / "output").open("w") as output:
        options = {"cwd": tmp_path, "env": environment, "stdout": output, "stderr": output}
        shell = subprocess.Popen(["bash", "-ex", "-c", script], start_new_session=True, **options)
        try:
            shell.wait()
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    said = (tmp_path / "output").read_text()
    assert shell.returncode == 0, said[-3000:]
    assert not re.search("Traceback|error: |critical: ", said), said[-3000:]


def test_every_option_in_the_manual_belongs_to_its_command():
    commands, checked = typer.main.get_command(build_app()).commands, 0
    for page in PAGES:
        text = page.read_text().replace("\\\n", " ")
        for name, rest in re.findall(r"(?:^ *|`|uv run )fraudscore ([a-z]+)([^`\n]*)", text, re.MULTILINE):
            assert name in commands, f"{page.name}: {name}"
            parts = getattr(commands[name], "commands", {name: commands[name]}).values()
            known = {
                o for part in parts for param in part.params for o in (*param.opts, *param.secondary_opts)
            }
            used = set(re.findall(r"--[a-z][a-z-]*", rest.partition(" | fraudscore")[0]))
            assert used <= known | {"--help"}, f"{page.name}: {name} {used - known}"
            checked += len(used)
    assert checked


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            }


def test_the_index_links_to_every_page():
    index = ROOT / "docs/README.md"
    listed = {index.parent / path for path in re.findall(r"\]\(([^)]+)\)", index.read_text())}
    assert listed == set(PAGES) - {index, ROOT / "README.md"}

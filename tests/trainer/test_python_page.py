import re
from pathlib import Path

from fraudscore.model import load

PAGE = Path(__file__).parents[2] / "docs/guides/python.md"


def test_the_examples_run_in_order(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command("simulate", "data", "--rows", 6000)
    names = {}
    for block in re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE):
        exec(block, names)
    assert names["verdict"]["model"] == load("model.joblib").hash

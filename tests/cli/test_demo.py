import os
import re


def test_the_demo_catches_fraud_and_ignores_the_users_own_settings(fraudscore, tmp_path):
    settings = {"FRAUDSCORE_SECURITY_PROTOCOL": "not one", "TMPDIR": str(tmp_path)}
    shown = fraudscore("demo", cwd=tmp_path, env=os.environ | settings).stdout
    assert "10,001 events became 10,000 verdicts and 1 dead letter" in shown
    assert re.search(r"card \w+ pays .* fraud, score 0\.\d+\n +\+[\d.]+ +[A-Z]", shown)
    flagged, caught, frauds = map(int, re.findall(r"\d+", shown.splitlines()[-1]))
    # One transaction in about 20 is a fraud, so chance would come nowhere near this.
    assert caught > flagged / 5 and caught > frauds / 3
    assert int(re.search(r"tried 500 stolen cards .* and (\d+) were flagged", shown)[1]) > 450
    assert not list(tmp_path.iterdir())

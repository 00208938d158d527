import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from fraudscore.model.secret import Secret, SecretError


def mark():
    return Secret.for_writing().digest(b"", b"test")


def test_those_who_race_to_make_it_share_one_private_file(no_secret, caplog):
    barrier = threading.Barrier(8)
    with ThreadPoolExecutor(8) as pool:
        marks = set(pool.map(lambda _: (barrier.wait(), mark())[1], range(8)))
    assert marks == {mark()}
    assert list(no_secret.parent.iterdir()) == [no_secret]
    assert not (no_secret.stat().st_mode | no_secret.parent.stat().st_mode) & 0o077
    assert caplog.text.count(f"made the secret {no_secret}") == 1
    assert no_secret.read_text().strip() not in caplog.text


def test_reading_makes_none(no_secret):
    with pytest.raises(SecretError, match="the state is sealed with a secret, and there is none"):
        Secret.for_reading("the state")
    assert not no_secret.parent.exists()


def test_one_that_cannot_be_kept_is_not_used(no_secret, tmp_path):
    (tmp_path / "home").touch()
    with pytest.raises(SecretError, match=r"none can be made.*set FRAUDSCORE_SECRET"):
        Secret.for_writing()


def test_the_variable_and_a_file_with_a_line_break_are_one_secret(no_secret, monkeypatch):
    own = mark()
    monkeypatch.setenv("FRAUDSCORE_SECRET", no_secret.read_text().strip())
    assert mark() == own
    monkeypatch.setenv("FRAUDSCORE_SECRET_FILE", str(no_secret.rename(no_secret.with_name("moved"))))
    with pytest.raises(SecretError, match="not both"):
        mark()
    monkeypatch.delenv("FRAUDSCORE_SECRET")
    assert mark() == own


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("", "", "must have 16"), ("", "hunter2", "must have 16"), ("_FILE", "no/such/file", "can't read")],
)
def test_a_bad_setting_never_falls_back(no_secret, monkeypatch, name, value, message):
    monkeypatch.setenv(f"FRAUDSCORE_SECRET{name}", value)
    with pytest.raises(SecretError, match=message):
        Secret.for_writing()
    assert not no_secret.exists()


def test_no_change_to_what_is_sealed_goes_unnoticed():
    secret = Secret.for_writing()
    sealed = secret.seal(b"history", b"label")
    assert secret.unseal(sealed, b"label", "it") == b"history"
    assert sealed != secret.seal(b"history", b"label")
    for at in range(4, len(sealed)):
        for changed in sealed[:at], sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :]:
            with pytest.raises(ValueError, match="was changed"):
                secret.unseal(changed, b"label", "it")

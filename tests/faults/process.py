"""A worker in a process of its own, seen as an operator sees it: by signals, its log and its endpoints."""

import re
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 120
# Every card and every broken event holds this, so a search for it finds any leak into a log.
SECRET = "4929173"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_for(condition, what, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.1)
    return result


def get(port, path):
    """The status and body of a page on loopback."""
    try:
        with _DIRECT.open(f"http://127.0.0.1:{port}{path}", timeout=30) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as reply:
        with reply:
            return reply.code, reply.read().decode()


def total(exposition, name, **labels):
    """The sum of the samples that have this name and these labels."""
    samples = [sample for family in text_string_to_metric_families(exposition) for sample in family.samples]
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


class Worker:
    def __init__(self, arguments, log_path, python=sys.executable, **options):
        self._log_path = log_path
        with log_path.open("w") as log:
            command = [python, "-m", *map(str, arguments)]
            self.process = subprocess.Popen(
                command, stdout=log, stderr=subprocess.STDOUT, **{"cwd": ROOT} | options
            )

    @property
    def log(self):
        return self._log_path.read_text()

    @property
    def running(self):
        return self.process.poll() is None

    @property
    def port(self):
        assert self.running, "the worker has ended"
        return int(self._matches(r"metrics are at http://127\.0\.0\.1:(\d+)")[1])

    def says(self, pattern):
        """Wait for the log to match."""
        return self._matches(pattern)

    def _matches(self, pattern):
        def search():
            running, found = self.running, re.search(pattern, self.log)
            assert found or running, f"the worker ended without saying {pattern!r}"
            return found

        return wait_for(search, f"the worker to say {pattern!r}")

    def status(self, path):
        return get(self.port, path)[0]

    def metric(self, name, **labels):
        return total(get(self.port, "/metrics")[1], name, **labels)

    def ready(self):
        wait_for(lambda: self.status("/readyz") == 200, "the worker to be ready")
        return self

    def scoring(self):
        """Wait until this worker commits something more."""
        before = self.metric("fraudscore_events_total")
        wait_for(lambda: self.metric("fraudscore_events_total") > before, "the worker to score")
        return self

    def ended(self):
        return self.process.wait(PATIENCE_SECONDS)

    def stop(self):
        self.process.terminate()
        return self.ended()

    def kill(self):
        self.process.kill()
        self.ended()

    def arm(self):
        """Let the fault that it was started with go off at its next chance."""
        self.process.send_signal(signal.SIGUSR1)
        self.says("sabotage: armed")

    def strike(self):
        self.arm()
        self.says("sabotage: struck")

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

"""A real schema registry on loopback, and a gate in front of it that a test can shut."""

import io
import json
import struct
import subprocess
import tarfile
import threading
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fastavro

from tests.kafka import jars
from tests.kafka.cluster import START_SECONDS, free_ports

POM = Path(__file__).with_name("registry-pom.xml")


def ask(url, body=None, method=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(
        url, data, {"Content-Type": "application/vnd.schemaregistry.v1+json"}, method=method
    )
    with urllib.request.urlopen(request, timeout=30) as response:
        return json.load(response)


def register(url, subject, schema, **more):
    return ask(f"{url}/subjects/{subject}/versions", {"schema": json.dumps(schema), **more})["id"]


def frame(schema_id, schema, record):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, record)
    return struct.pack(">bi", 0, schema_id) + out.getvalue()


def unframe(url, value):
    schema = json.loads(ask(f"{url}/schemas/ids/{int.from_bytes(value[1:5])}")["schema"])
    return fastavro.schemaless_reader(io.BytesIO(value[5:]), schema)


@contextmanager
def apicurio(folder):
    """Run Apicurio Registry, and give the URL of its Confluent API."""
    with tarfile.open(next(jars.fetch(POM).glob("*.tar.gz"))) as archive:
        archive.extractall(folder)
    (port,) = free_ports(1)
    options = [*jars.QUICK_START, "-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    log = folder / "log"
    with log.open("w") as out:
        command = ["java", *options, "-jar", next(folder.glob("*runner.jar"))]
        process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=subprocess.STDOUT)
    url, deadline = f"http://127.0.0.1:{port}/apis/ccompat/v6", time.monotonic() + START_SECONDS
    try:
        while not _answers(url):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-4000:]
            time.sleep(0.2)
        yield url
    finally:
        process.kill()
        process.wait()


def _answers(url):
    try:
        return ask(f"{url}/subjects") is not None
    except OSError:
        return False


class Loopback(ThreadingHTTPServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Gate(Loopback):
    """Passes requests on to a registry, unless `failure` is an HTTP status and body, or "drop"."""

    def __init__(self, registry_url):
        super().__init__(_Relay)
        self.registry_url = registry_url
        self.failure = None
        self.refusals = threading.Semaphore(0)
        self.logins = []


class _Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        gate, failure = self.server, self.server.failure
        gate.logins.append(self.headers["Authorization"])
        sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if failure:
            gate.refusals.release()
        if failure == "drop":
            return
        status, body = failure or self._pass_on(sent)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def _pass_on(self, sent):
        try:
            return 200, json.dumps(
                ask(self.server.registry_url + self.path, json.loads(sent or "null"))
            ).encode()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def log_message(self, *_):
        pass

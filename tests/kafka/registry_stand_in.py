"""The parts of Confluent's registry API that Apicurio lacks: GUIDs, contexts and soft deletion."""

import json
import uuid
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.kafka.registry import Loopback


def context_of(subject):
    return subject[: subject.index(":", 1) + 1] if subject.startswith(":.") else ""


class StandIn(Loopback):
    def __init__(self):
        super().__init__(_Api)
        self.versions = []
        self.deleted = set()  # Subjects.

    def add(self, subject, body):
        """Each context numbers its schemas from 1."""
        neighbours = [each for each in self.versions if context_of(each["subject"]) == context_of(subject)]
        version = 1 + sum(each["subject"] == subject for each in neighbours)
        names = {"subject": subject, "version": version, "id": len(neighbours) + 1, "guid": str(uuid.uuid4())}
        self.versions.append(body | names)
        return self.versions[-1]

    def find(self, path, query):
        match path:
            case ["schemas", "ids", number]:
                # The subject in the default context, then in any other, then the id in the default context.
                having = [each for each in self.versions if each["id"] == int(number)]
                default = [each for each in having if not context_of(each["subject"])]
                return [
                    each
                    for each in default + having
                    if each["subject"] == context_of(each["subject"]) + query.get("subject", "")
                ] + default
            case ["schemas", "guids", guid]:
                return [each for each in self.versions if each["guid"] == guid]
            case ["subjects", subject, "versions", version]:
                if subject not in self.deleted or query.get("deleted") == "true":
                    return [
                        v for v in self.versions if (v["subject"], v["version"]) == (subject, int(version))
                    ]
        return []


class _Api(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        path = [unquote(part) for part in url.path.strip("/").split("/")]
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if body and path[-1] == "versions":
            found = [self.server.add(path[1], json.loads(body))]
        else:
            found = self.server.find(path, dict(parse_qsl(url.query)))
        self.send_response(200 if found else 404)
        self.end_headers()
        self.wfile.write(json.dumps(found[0] if found else {"error_code": 40403, "message": ""}).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass

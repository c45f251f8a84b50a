"""Running `saker serve` on a free loopback port."""

import http.client
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from support import SAKER

PATIENCE = 120  # seconds after which a test gives up waiting


def wait_until(condition):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)
    return result


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def events(self):
        """The (name, data) of each server-sent event. Data is parsed, but for "[DONE]"."""
        assert self.headers["Content-Type"].startswith("text/event-stream"), self.text
        assert self.text.endswith("\n\n")
        events = []
        for block in self.text[:-2].split("\n\n"):
            if block.startswith(":"):
                continue
            fields = dict(line.split(": ", 1) for line in block.split("\n"))
            data = fields["data"]
            events.append((fields.get("event"), data if data == "[DONE]" else json.loads(data)))
        return events


class Server:
    """A context manager. Leaving it checks that the server drains and exits with 0.

    It is seeded, so that no test depends on chance."""

    def __init__(self, model, *flags, env=None, seeded=True):
        flags = ("--seed", 0, *flags) if seeded else flags
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        command = [SAKER, "serve", "--model", model, "--port", 0, "--threads", 1, *flags]
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | (env or {}),
        )
        with self.process.stdout as output:
            self.url = output.readline().decode().strip()
        assert self.url, self.log
        self.address = urlsplit(self.url).hostname, urlsplit(self.url).port

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.process.send_signal(signal.SIGTERM)
            assert self.process.wait(PATIENCE) == 0, self.log
        finally:
            self.process.kill()
            self.process.wait()
            self._log.close()

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def connect(self):
        return socket.create_connection(self.address, PATIENCE)

    @contextmanager
    def begin(self, method, path, body=None, headers=None):
        """Gives the response once its headers are there. A `body` of bytes is sent as it is."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with closing(http.client.HTTPConnection(*self.address, timeout=PATIENCE)) as connection:
            connection.request(method, path, data, headers or {})
            yield connection.getresponse()

    def request(self, *arguments):
        with self.begin(*arguments) as response:
            return Response(response.status, response.headers, response.read().decode())

    def get(self, path, headers=None):
        return self.request("GET", path, None, headers)

    def post(self, path, body, headers=None):
        return self.request("POST", path, body, headers)

    def metric(self, name):
        lines = self.get("/metrics").text.splitlines()
        return float(dict(line.rsplit(" ", 1) for line in lines)[name])

"""A server of our own on a free loopback port, and plain requests to it."""

import argparse
import http.client
import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bench.system import ROOT, BenchError, run

CHAT = "/v1/chat/completions"
PATIENCE = 1800  # seconds to wait for a reply

Json = dict[str, Any]


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def send(self, method: str, path: str, body: Json | bytes | None = None) -> tuple[int, bytes]:
        with closing(self.connect()) as connection:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body)
            response = connection.getresponse()
            return response.status, response.read()

    def post(self, path: str, body: Json) -> Json:
        status, text = self.send("POST", path, body)
        if status != 200:
            raise BenchError(f"{path} gave {status}: {text.decode()}")
        reply: Json = json.loads(text)
        return reply

    def metric(self, name: str) -> int:
        lines = self.send("GET", "/metrics")[1].decode().splitlines()
        return int(dict(line.rsplit(" ", 1) for line in lines)[name])

    def resident_bytes(self) -> int:
        return int(run(["ps", "-o", "rss=", "-p", self.process.pid]).stdout) * 1024


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """Parse with `parse_known_args`: the flags that are left over are for `serve`."""
    parser = argparse.ArgumentParser(
        description=description,
        epilog="Other flags, such as --model and --bits, go to `saker serve`.",
        allow_abbrev=False,
    )
    parser.add_argument("--saker", type=Path, default=ROOT / "build" / "saker")
    parser.add_argument("--log", type=Path, default=ROOT / "build" / "serving.log")
    return parser


@contextmanager
def serve(given: argparse.Namespace, flags: Sequence[str]) -> Iterator[Server]:
    """Fails if the server does not start, or does not stop cleanly."""
    command = [given.saker, "serve", *flags, "--host", "127.0.0.1", "--port", "0"]
    with (
        given.log.open("ab") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        try:
            assert process.stdout
            port = urlsplit(process.stdout.readline().decode().strip()).port
            if port:
                yield Server(process, port)
        finally:
            process.terminate()
    if process.returncode or not port:
        raise BenchError(f"the server ended with {process.returncode}; see {given.log}")

"""A model hub on loopback. Like the real one, it redirects small files to another of its own
addresses, and large ones to a storage server."""

import hashlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPO = "test-org/tiny"


def git_hash(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def is_large(name):
    return name.endswith((".safetensors", ".bin", ".gguf"))


def etag(name, data):
    return hashlib.sha256(data).hexdigest() if is_large(name) else git_hash(data)


def tree_entry(name, data):
    entry = {"type": "file", "path": name, "size": len(data), "oid": git_hash(data)}
    large = {"lfs": {"oid": etag(name, data), "size": len(data), "pointerSize": 130}}
    return entry | large if is_large(name) else entry


@dataclass
class Request:
    method: str
    path: str
    to_storage: bool
    authorization: str | None
    range: str | None


@dataclass
class MockHub:
    commits: dict = field(default_factory=dict)  # commit -> name -> bytes
    refs: dict = field(default_factory=dict)
    token: str | None = None  # if set, the repo is gated
    faults: dict = field(default_factory=dict)  # name -> what befalls its next downloads
    headers: dict = field(default_factory=dict)  # in place of the hub's own, in redirects
    requests: list = field(default_factory=list)
    stalled: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def __enter__(self):
        self.servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
        self.url, self.storage_url = (f"http://127.0.0.1:{s.server_port}" for s in self.servers)
        for server in self.servers:
            server.hub = self
            server.handle_error = lambda *_: None  # clients hang up on purpose
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        for server in self.servers:
            server.shutdown()
            server.server_close()

    def publish(self, files, revision="main"):
        commit = git_hash(repr(sorted(files.items())).encode())
        self.commits[commit] = files
        self.refs[revision] = self.refs[commit] = commit
        return commit

    def downloads(self, name):
        """The requests that were sent the file's content."""
        return [
            request
            for request in self.requests
            if request.method == "GET" and request.path.startswith("/content/")
            if request.path.endswith("/" + name)
        ]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, code, body=b"", headers=None):
        self.send_response(code)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        hub = self.hub = self.server.hub
        path = urlsplit(self.path).path
        to_storage = self.server is hub.servers[1]
        hub.requests.append(
            Request(
                self.command, path, to_storage, self.headers["Authorization"], self.headers["Range"]
            )
        )
        match [unquote(part) for part in path.split("/")[1:]]:
            case ["content", commit, *name]:
                self.send_content(commit, "/".join(name))
            case ["api", "models", org, repo, kind, revision]:
                if commit := self.find(f"{org}/{repo}", revision):
                    self.send_listing(kind, commit)
            case ["api", "models", org, repo]:
                if commit := self.find(f"{org}/{repo}", "main"):
                    self.send_listing("revision", commit)
            case [org, repo, "resolve", revision, *name]:
                if commit := self.find(f"{org}/{repo}", revision):
                    self.send_redirect(commit, "/".join(name))
            case _:
                self.reply(404)

    do_HEAD = do_GET

    def find(self, repo, revision):
        if repo != REPO:
            self.reply(401, headers={"X-Error-Code": "RepoNotFound"})
        elif revision not in self.hub.refs:
            self.reply(404, headers={"X-Error-Code": "RevisionNotFound"})
        else:
            return self.hub.refs[revision]
        return None

    def send_listing(self, kind, commit):
        files = self.hub.commits[commit]
        if kind == "tree":
            listing = [tree_entry(name, data) for name, data in files.items()]
        else:
            listing = {"id": REPO, "sha": commit, "siblings": [{"rfilename": n} for n in files]}
        self.reply(200, json.dumps(listing).encode())

    def send_redirect(self, commit, name):
        hub, headers = self.hub, {"X-Repo-Commit": commit}
        data = hub.commits[commit].get(name)
        if hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            return self.reply(401, headers={"X-Error-Code": "GatedRepo"})
        if data is None:
            return self.reply(404, headers=headers | {"X-Error-Code": "EntryNotFound"})
        location = f"/content/{commit}/{name}"
        headers |= {"X-Linked-Etag": f'"{etag(name, data)}"', "Location": location}
        if is_large(name):
            headers |= {"X-Linked-Size": len(data), "Location": hub.storage_url + location}
        return self.reply(302 if is_large(name) else 307, b"Moved", headers | hub.headers)

    def send_content(self, commit, name):
        data = self.hub.commits[commit][name]
        faults = self.hub.faults.get(name) if self.command == "GET" else None
        fault = faults.pop(0) if faults else None
        if isinstance(fault, int):
            return self.reply(fault, b"<html>Try later</html>")
        # The storage server's ETag looks like a checksum, but is not the file's.
        tag = "0" * 64 if is_large(name) else git_hash(data)
        code, headers = 200, {"ETag": f'"{tag}"', "X-Repo-Commit": commit}
        if self.headers["Range"] and fault != "no ranges":
            start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
            code, data = 206, data[start:]
        if fault in ("cut", "stall"):
            self.reply(code, data[: len(data) // 2], headers | {"Content-Length": len(data)})
            if fault == "stall":
                self.hub.stalled.set()
                self.hub.released.wait()
                self.wfile.write(data[len(data) // 2 :])
            self.close_connection = True
            return None
        damaged = {"corrupt": data[::-1], "too long": data + b"more"}
        return self.reply(code, damaged.get(fault, data), headers)

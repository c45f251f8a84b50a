"""What the server refuses, and how it is started."""

import contextlib
import json
import os
import select
import socket
import subprocess

import pytest
from completions import CHAT, HELLO, chat, http_post, ids, make_model, read_until, refusal
from serving import PATIENCE, Server, wait_until
from support import SAKER, saker_error

MAX_BODY = 16 << 20
SITE = "http://app.test:3000"
SHORT = {"messages": HELLO, "max_tokens": 1}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="module")
def server(model):
    with Server(model, "--allow-host", "desk.test", "--allow-origin", SITE) as running:
        yield running


def test_it_listens_on_loopback(server):
    assert server.address[0] == "127.0.0.1"


def test_it_listens_on_the_loopback_of_ipv6(model):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("there is no IPv6 here")
    with Server(model, "--host", "::1") as server:
        assert server.url.startswith("http://[::1]:")
        assert server.post(CHAT, SHORT, {"Origin": server.url}).status == 200
        assert server.get("/health", {"Host": "[2001:db8::1]"}).status == 403
        assert "anyone" not in server.log


@pytest.mark.parametrize("host", ["localhost", "LocalHost:80", "[::1]:80", "DESK.test:8777"])
def test_own_hosts_are_allowed(server, host):
    assert server.get("/health", {"Host": host}).status == 200


@pytest.mark.parametrize(
    "host", ["other.test", "localhost.other.test", "127.0.0.1.other.test", "192.0.2.1", "", "["]
)
def test_a_foreign_host_is_refused(server, host):
    assert "--allow-host" in refusal(server.post(CHAT, SHORT, {"Host": host}), 403)["message"]
    assert server.get("/", {"Host": host}).status == 403


@pytest.mark.parametrize("origin", ["http://other.test", "null", "http://127.0.0.1:1", SITE + "0"])
def test_a_foreign_origin_is_refused(server, origin):
    for method in "POST", "OPTIONS":
        response = server.request(method, CHAT, SHORT, {"Origin": origin})
        assert "--allow-origin" in refusal(response, 403)["message"]
        assert "Access-Control-Allow-Origin" not in response.headers


def test_an_allowed_origin_may_read_replies_and_errors(server):
    for origin in SITE, server.url:
        for body, status in (SHORT, 200), (SHORT | {"stream": True}, 200), ({}, 400):
            response = server.post(CHAT, body, {"Origin": origin})
            assert response.status == status
            assert response.headers["Access-Control-Allow-Origin"] == origin


def test_a_star_allows_all(model):
    with Server(model, "--allow-host", "*", "--allow-origin", "*") as server:
        assert server.post(CHAT, SHORT, {"Host": "other.test", "Origin": SITE}).status == 200


@pytest.mark.parametrize(
    ("flags", "variable"), [(["--api-key", "secret"], "other"), ([], "secret")]
)
def test_the_api_key(model, flags, variable):
    with Server(model, "--allow-origin", SITE, *flags, env={"SAKER_API_KEY": variable}) as server:
        for key in "", "other", "secre", "secret!", "secretsecret", "SECRET":
            response = server.post(CHAT, SHORT, {"Authorization": f"Bearer {key}"})
            assert refusal(response, 401)["code"] == "invalid_api_key"
        for headers in {"Authorization": "bearer secret"}, {"x-api-key": "secret"}:
            assert server.post(CHAT, SHORT, headers).status == 200
        statuses = [server.get(path).status for path in ("/v1/models", "/metrics", "/health")]
        assert statuses == [401, 401, 200]

        asked = {"Origin": SITE, "Access-Control-Request-Headers": "authorization, x-stainless-os"}
        preflight = server.request("OPTIONS", CHAT, None, asked)
        assert preflight.status == 200
        assert preflight.headers["Access-Control-Allow-Origin"] == SITE
        assert preflight.headers["Access-Control-Allow-Headers"] == "authorization, x-stainless-os"
        assert "secret" not in server.log


def test_wrong_paths_and_methods(server):
    assert "/v1" in refusal(server.post("/chat/completions", SHORT), 404)["message"]
    assert refusal(server.get("/v1/models%FF%0A"), 404)
    response = server.get(CHAT)
    assert refusal(response, 405)
    assert response.headers["Allow"] == "POST"
    assert refusal(server.post(CHAT, SHORT, {"Content-Encoding": "gzip"}), 415)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"null",
        b"[]",
        b'"{"',
        b'{"content": "a"',
        b'{"content": "a\\',
        b'{"content": "a\\ud83d',
        b'{"content": "a"} {}',
        b'{"content": "a"}\0',
        b'{"content": "a",}',
        b"{'content': 'a'}",
        b'{"content": "a" /* b */}',
        b'{"content": "a", "b": NaN}',
        b'{"content": "a", "b": -Infinity}',
        b'{"content": "a\nb"}',
        b'{"content": "\xff"}',
        b'{"content": "\xed\xa0\x80"}',
        b'{"content\\u0000b": "a"}',
        '{"content": "a"}'.encode("utf-16"),
    ],
)
def test_a_body_that_is_no_json_object(server, body):
    assert refusal(server.post("/tokenize", body))["message"].startswith("the ")


def test_json_as_people_and_other_tools_write_it(server):
    for text in '\ufeff{"content": "a/"}', '\r\n{\r\n\t"content" : "\\u0061\\/"\r\n}\r\n':
        assert server.post("/tokenize", text.encode()).json == {"tokens": ids("a/")}


def test_limits_on_nesting_and_on_values(server):
    def send(extra):
        return server.post("/tokenize", f'{{"content": "a", "extra": {extra}}}'.encode())

    assert send("[" * 127 + "1" + "]" * 127).status == 200
    for depth in 128, 50_000:
        assert "128 levels" in refusal(send("[" * depth + "1" + "]" * depth))["message"]
    assert "100000 objects" in refusal(send(json.dumps([{}] * 100_000)))["message"]


def test_the_limit_on_the_body(server):
    padded = b'{"content": "a"}'.ljust(MAX_BODY)
    assert server.post("/tokenize", padded).status == 200
    assert "16 MiB" in refusal(server.post("/tokenize", padded + b" "), 413)["message"]

    head = b"POST /tokenize HTTP/1.1\r\nHost: localhost\r\n"
    chunked = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b \r\n0\r\n\r\n" % (MAX_BODY + 1, padded)
    announced = b"Content-Length: %d\r\nExpect: 100-continue\r\n\r\n" % (MAX_BODY + 1)
    for rest in chunked, announced, b"Content-Length: 99999999999\r\n\r\n":
        with server.connect() as connection:
            connection.sendall(head + rest)
            assert read_until(connection, b"\r\n").startswith(b"HTTP/1.1 413")


def test_one_connection_serves_many_requests(server):
    with server.connect() as connection:
        for body, end in (SHORT | {"stream": True}, b"\r\n0\r\n\r\n"), ({}, b"}}"), (SHORT, b"}}"):
            connection.sendall(http_post(body))
            assert read_until(connection, end).startswith(b"HTTP/1.1 ")


def test_the_limit_on_connections(server):
    with contextlib.ExitStack() as stack:
        wait_until(lambda: server.metric("saker_connections") == 1)
        for _ in range(256):
            stack.enter_context(server.connect())
        response = server.post(CHAT, SHORT)
        assert refusal(response, 429)["code"] == "too_many_connections"
        assert response.headers["Retry-After"]
    wait_until(lambda: server.get("/health").status == 200)


def test_slow_clients_are_cut_off_however_they_drip(model):
    head = b"POST /tokenize HTTP/1.1\r\nHost: localhost\r\n"
    starts = [b"", head + b"Long: ", head + b"Content-Length: 100000\r\n\r\n"]
    with Server(model, "--timeout", 0.3) as server, contextlib.ExitStack() as stack:
        silent, *dripping = [stack.enter_context(server.connect()) for _ in starts]
        for connection, start in zip([silent, *dripping], starts, strict=True):
            connection.sendall(start)

        def drip():
            for connection in dripping:
                with contextlib.suppress(ConnectionError):
                    connection.sendall(b" ")
            return len(select.select([silent, *dripping], [], [], 0)[0]) == len(starts)

        wait_until(drip)
        assert [read_until(connection) for connection in [silent, *dripping]] == [b""] * 3


def test_the_log_has_a_line_a_request_and_no_text(model):
    with Server(model, "--alias", "falcon") as server:
        start = len(server.log)
        reply = chat(server, messages=[{"role": "user", "content": "private"}], ignore_eos=True)
        assert reply["model"] == "falcon"
        wait_until(lambda: server.log[start:].endswith("\n"))
        refusal(
            server.post(CHAT, {"messages": [{"role": "user", "content": [{"type": "private"}]}]})
        )
        wait_until(lambda: server.log[start:].count("\n") == 2)
        done, refused = server.log[start:].splitlines()
        assert done.startswith(f"POST {CHAT} 200 ")
        assert f"prompt={reply['usage']['prompt_tokens']} cached=0 generated=24" in done
        assert refused.startswith(f"POST {CHAT} 400 ")
        assert "private" not in server.log
        server.get("/a%0Ab")
        wait_until(lambda: " 404 " in server.log[start:])
        assert len(server.log[start:].splitlines()) == 3


@pytest.mark.parametrize(
    "flags",
    [
        ["--port", 65536],
        ["--api-key", ""],
        ["--api-key", "secret\r"],
        ["--cache-memory", "lots"],
        ["--cache-memory", "0x10G"],
        ["--cache-memory", "1X"],
        ["--cache-disk", "1G"],
        ["--allow-origin", "localhost:3000"],
        ["--allow-origin", SITE + "/"],
    ],
)
def test_a_wrong_flag_is_named(model, flags):
    assert flags[0] in saker_error("serve", "--model", model, "--port", 0, *flags, status=2)


def test_the_address_as_json(model):
    command = [SAKER, "serve", "--model", model, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        line = process.stdout.readline()
        process.terminate()
    assert json.loads(line)["url"].startswith("http://127.0.0.1:")
    assert (json.loads(line)["model"], process.returncode) == ("tiny", 0)


def test_failures_to_start(model, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in saker_error("serve", "--model", model, "--port", taken.getsockname()[1])
    assert "absent" in saker_error("serve", "--model", tmp_path / "absent", "--port", 0)


def test_it_is_not_healthy_while_it_loads(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        silent_hub.settimeout(PATIENCE)
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{silent_hub.getsockname()[1]}"}
        hub |= {"HF_HUB_CACHE": str(tmp_path), "HF_HOME": str(tmp_path), "HF_TOKEN": ""}
        hub |= {"HF_HUB_OFFLINE": "0", "no_proxy": "*"}
        command = [SAKER, "serve", "--model", "org/name", "--port", str(port)]
        with subprocess.Popen(command, env=os.environ | hub, stderr=subprocess.DEVNULL) as process:
            try:
                with silent_hub.accept()[0], socket.create_connection(("127.0.0.1", port)) as probe:
                    probe.sendall(b"GET /health HTTP/1.0\r\n\r\n")
                    head, body = read_until(probe).split(b"\r\n\r\n")
            finally:
                process.terminate()
    assert (head.split()[1], json.loads(body)["status"]) == (b"503", "loading")

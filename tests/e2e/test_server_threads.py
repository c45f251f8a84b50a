"""Many clients at once, clients that leave, the cache and stopping. Also run under TSan."""

import http.client
import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from completions import (
    CHAT,
    END,
    ENDLESS,
    HELLO,
    TEXT,
    chat,
    chunks,
    complete,
    content,
    http_post,
    ids,
    join,
    make_model,
    pending,
    read_until,
    refusal,
)
from decision_requests import (
    COMPARE,
    DECISIONS,
    NAIVE,
    STREAM,
    TICKET,
    answers,
    decide,
    numbered,
)
from serving import Server, wait_until

VAST = "--max-context", 200_000  # so that an endless reply outlasts a test
LONG_PROMPT = "falcon " * 25_000
LONG_DECISION = TICKET | {"context": LONG_PROMPT}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="module")
def server(model):
    with Server(model, *VAST, "--threads", 2) as running:
        yield running


@pytest.fixture(scope="module")
def narrow(model):
    with Server(model, *VAST, "--max-running", 1, "--max-waiting", 1) as running:
        yield running


def at_once(function, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))


def wait_for(server, running, waiting=0, kind="replies"):
    names = f"saker_{kind}_running", f"saker_{kind}_waiting"
    wait_until(lambda: list(map(server.metric, names)) == [running, waiting])


def cached(reply):
    return reply["usage"]["prompt_tokens_details"]["cached_tokens"]


def user(text):
    return {"role": "user", "content": text}


def request_of(client):
    fields = {"messages": [user("Shared start. " * 6 + f"Client {client}. " * (client + 1))]}
    fields |= {"temperature": client % 3 / 2, "seed": client, "max_tokens": 20 + client}
    fields |= {"logit_bias": {str(*ids([END])): -100}, "reasoning_effort": "none"}
    if client % 4 == 3:
        schema = {"type": "array", "items": {"type": "boolean"}, "minItems": 3}
        fields["response_format"] = {"type": "json_schema", "json_schema": {"schema": schema}}
    return fields | {"logprobs": True, "banned_phrases": ["z"] * (client % 5 == 1)}


def test_sixteen_clients_get_what_each_gets_alone(server, model):
    def ask(server, client):
        if client % 2:
            [choice] = chat(server, **request_of(client))["choices"]
            return choice["message"]["content"], choice["logprobs"]["content"]
        [choice] = join(chunks(server, **request_of(client)))
        return choice["delta"]["content"], choice["logprobs"]["content"]

    with Server(model) as other:
        alone = [ask(other, client) for client in reversed(range(16))][::-1]
    with pending(server, ENDLESS):
        assert at_once(lambda client: ask(server, client), range(16)) == alone
    assert len({text for text, _ in alone}) > 8


def test_a_query_is_answered_within_512_tokens(server):
    reply = server.post(CHAT, {"query": "Hello", "ignore_eos": True}).json
    assert reply["usage"]["completion_tokens"] == 512


def test_identical_greedy_requests_give_one_text(server):
    texts = at_once(lambda _: content(server, messages=[user("Eight at once")]), range(8))
    assert len(set(texts)) == 1


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_stops_its_reply(server, stream):
    wait_for(server, running=0)
    with pending(server, ENDLESS | {"stream": stream, "n": 2}):
        wait_for(server, running=2)
    wait_for(server, running=0)


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_gives_up_its_place_in_the_queue(narrow, stream):
    with pending(narrow, ENDLESS):
        wait_for(narrow, running=1)
        with pending(narrow, ENDLESS | {"stream": stream}):
            wait_for(narrow, running=1, waiting=1)
            response = narrow.post(CHAT, {"messages": HELLO, "stream": stream})
            assert refusal(response, 429)["code"] == "queue_full"
        wait_for(narrow, running=1)
        assert refusal(narrow.post(CHAT, ENDLESS | {"n": 2}), 429)
        wait_for(narrow, running=1)
    wait_for(narrow, running=0)
    assert f"POST {CHAT} 499" in narrow.log


def test_more_choices_than_the_queue_holds_are_not_worth_a_retry(narrow):
    assert "3 choices" in refusal(narrow.post(CHAT, ENDLESS | {"n": 3}))["message"]


def test_a_long_prefill_has_heartbeats_stalls_nobody_and_stays_cached(model):
    with Server(model, *VAST, "--timeout", 1) as server:
        with pending(server, {"prompt": LONG_PROMPT, "stream": True}, TEXT) as connection:
            assert read_until(connection, b'"text":""').startswith(b"HTTP/1.1 200")
            wait_until(lambda: server.metric("saker_computed_tokens_total") >= 300)
            assert content(server, ignore_eos=True)
            assert server.metric("saker_replies_running") == 1
        wait_for(server, running=0)
        assert server.metric("saker_computed_tokens_total") < len(LONG_PROMPT)
        assert cached(complete(server, prompt=LONG_PROMPT[:300])) == 299


def test_a_client_that_reads_nothing_stalls_nobody_and_is_cut_off(model):
    body = ENDLESS | {"stream": True, "n": 8, "logprobs": True, "top_logprobs": 20}
    with Server(model, *VAST, "--timeout", 0.5) as server, socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        connection.connect(server.address)
        connection.sendall(http_post(body))
        wait_until(lambda: server.metric("saker_steps_total") > 10)
        assert content(server, ignore_eos=True)
        wait_until(lambda: f"{CHAT} 499" in server.log)
        wait_for(server, running=0)


def take_turn(server, messages, text):
    """Gives the prompt's length, after checking that only the new turn was prefilled."""
    before = server.metric("saker_computed_tokens_total")
    bias = {str(token): -100 for token in (0, 1, 2, *range(93, 101))}  # one token a character
    reply = chat(server, messages=[*messages, user(text)], logit_bias=bias, max_tokens=8)
    length = reply["usage"]["prompt_tokens"]
    if messages:
        # The last reply's last token never went through the model. Each $ is a control token.
        assert length - cached(reply) <= 1 + len(f"$$user\n{text}$$assistant\n")
    assert server.metric("saker_computed_tokens_total") - before == length - cached(reply) + 7
    messages += [user(text), reply["choices"][0]["message"]]
    return length


def test_the_tenth_turn_costs_only_its_new_tokens_also_after_a_restart(model, tmp_path):
    flags = "--state-dir", tmp_path / "state", "--max-context", 4096
    messages = []
    with Server(model, *flags) as server:
        for turn in range(9):
            take_turn(server, messages, f"Turn {turn}. " * 40)
            chat(server, messages=[user(f"A title for turn {turn}")])
        assert take_turn(server, messages.copy(), "Before") > 3000
    with Server(model, *flags) as server:
        take_turn(server, messages, "After")
        assert server.metric("saker_restored_tokens_total") > 3000


def test_the_cache_keeps_to_its_budget(model):
    def ask(server, client):
        return content(server, messages=[user(f"{client} " * 100)])

    with Server(model, "--cache-memory", "0.5MiB") as server:
        assert server.metric("saker_cache_memory_limit_bytes") == 1 << 19
        texts = at_once(lambda client: ask(server, client), range(12))
        assert server.metric("saker_cache_memory_bytes") <= 1 << 19
        assert server.metric("saker_evicted_tokens_total") > 0
        assert [ask(server, client) for client in range(12)] == texts


def test_sigterm_lets_replies_finish_and_refuses_new_ones(model):
    flags = *VAST, "--max-running", 1, "--timeout", 600
    with Server(model, *flags) as server, ThreadPoolExecutor(1) as pool:
        with pending(server, ENDLESS):
            wait_for(server, running=1)
            queued = pool.submit(chunks, server, ignore_eos=True)
            wait_for(server, running=1, waiting=1)
            server.process.send_signal(signal.SIGTERM)
            wait_until(lambda: server.get("/health").status == 503)
            assert server.get("/health").json["status"] == "stopping"
            assert refusal(server.post(CHAT, ENDLESS), 503)
        assert join(queued.result())[0]["finish_reason"] == "length"
        server.process.wait()


def test_replies_that_outlast_the_drain_are_told_so(model):
    """It is too late for a status, so that of a reply which is not streamed must not be trusted."""
    with Server(model, *VAST, "--timeout", 0.6) as server, ThreadPoolExecutor(1) as pool:
        stream = pool.submit(server.post, CHAT, ENDLESS | {"stream": True})
        with server.begin("POST", CHAT, ENDLESS) as whole:
            wait_for(server, running=2)
            server.process.send_signal(signal.SIGINT)
            with pytest.raises(http.client.IncompleteRead) as broken:
                whole.read()
        assert json.loads(broken.value.partial)["error"]["code"] == "stopping"
        assert stream.result().events[-1][1]["error"]["code"] == "stopping"
        server.process.wait()
        assert server.log.count(f"{CHAT} 503") == 2


def test_twelve_decisions_beside_a_stream_get_what_each_gets_alone(server, model):
    def ask(server, client):
        body = {"schema": numbered(client % 3), "context": f"Client {client}. " * (client + 1)}
        if client == 5:
            return decide(server, NAIVE, **body)["raw_text"]
        return answers(server, **body)

    with Server(model) as other:
        alone = [ask(other, client) for client in range(12)]
    with pending(server, ENDLESS):
        wait_for(server, running=1)
        assert at_once(lambda client: ask(server, client), range(12)) == alone
    assert server.metric("saker_schemas_cached") == 3


def test_short_decisions_share_steps_and_outlive_a_leader_that_leaves(server):
    """The first reads a long schema, which gives the others time to gather."""
    schema = {"late": {"type": "boolean", "description": "falcon " * 1000}}
    bodies = [
        {"schema": schema, "context": f"Client {client}.", "temperature": 1 + client % 2}
        for client in range(6)
    ]
    with ThreadPoolExecutor(len(bodies)) as pool:
        with pending(server, bodies[0], DECISIONS):
            wait_for(server, running=1, kind="decisions")
            together = pool.map(lambda body: answers(server, **body), bodies)
            wait_for(server, running=1 + len(bodies), kind="decisions")
        assert list(together) == [answers(server, **body) for body in bodies]
    wait_until(lambda: server.log.count(" batch=3 ") >= len(bodies))


def test_a_long_decision_stalls_nobody_and_ends_when_its_client_leaves(server):
    with pending(server, LONG_DECISION, DECISIONS):
        wait_for(server, running=1, kind="decisions")
        assert content(server, ignore_eos=True)
        assert answers(server)
        assert server.metric("saker_decisions_running") == 1
    wait_until(lambda: f"POST {DECISIONS} 499" in server.log)
    wait_for(server, running=0, kind="decisions")


def test_a_decision_takes_brief_steps_beside_a_stream(server):
    body = {"context": "falcon " * 100}
    with pending(server, ENDLESS):
        wait_for(server, running=1)
        before = server.metric("saker_steps_total")
        answers(server, **body)
        assert server.metric("saker_steps_total") - before >= len(body["context"]) // 32


@pytest.mark.parametrize("path", [STREAM, COMPARE])
def test_decisions_have_a_queue_that_a_client_may_leave(narrow, path):
    with pending(narrow, LONG_DECISION, path):
        wait_for(narrow, running=1, kind="decisions")
        with pending(narrow, TICKET, path):
            wait_for(narrow, running=1, waiting=1, kind="decisions")
            assert refusal(narrow.post(path, TICKET), 429)["code"] == "queue_full"
        wait_for(narrow, running=1, kind="decisions")
    wait_for(narrow, running=0, kind="decisions")


def test_decisions_run_together_only_within_one_context_and_outlive_a_sigterm(model):
    with Server(model, *VAST, "--timeout", 600) as server, ThreadPoolExecutor(1) as pool:
        with pending(server, LONG_DECISION, DECISIONS):
            wait_for(server, running=1, kind="decisions")
            with pending(server, LONG_DECISION, DECISIONS):
                wait_for(server, running=1, waiting=1, kind="decisions")
                queued = pool.submit(answers, server)
                wait_for(server, running=1, waiting=2, kind="decisions")
                server.process.send_signal(signal.SIGTERM)
                wait_until(lambda: server.get("/health").status == 503)
        assert queued.result()
        server.process.wait()


def test_decisions_have_heartbeats_and_are_told_if_they_outlast_the_drain(model):
    with (
        Server(model, *VAST, "--timeout", 0.6) as server,
        pending(server, LONG_DECISION, STREAM) as stream,
        server.begin("POST", DECISIONS, LONG_DECISION) as whole,
    ):
        assert whole.read(1) == b" "
        server.process.send_signal(signal.SIGINT)
        with pytest.raises(http.client.IncompleteRead) as broken:
            whole.read()
        assert json.loads(broken.value.partial)["error"]["code"] == "stopping"
        assert b": waiting\n\n" in read_until(stream, b'"code":"stopping"')
        server.process.wait()

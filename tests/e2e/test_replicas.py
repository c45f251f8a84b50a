"""Two servers behind the example's HAProxy."""

import os
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import openai
import pytest
from serving import Server, wait_until
from support import ROOT
from tiny import make_tiny_model

HAPROXY = shutil.which("haproxy", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not HAPROXY, reason="haproxy is not installed")


@pytest.fixture
def cluster(tmp_path):
    model = make_tiny_model(tmp_path / "tiny")
    with ExitStack() as stack:
        replicas = {name: stack.enter_context(Server(model, "--alias", name)) for name in "12"}
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        addresses = {f"REPLICA_{n}": "{}:{}".format(*each.address) for n, each in replicas.items()}
        proxy = subprocess.Popen(
            [HAPROXY, "-db", "-f", ROOT / "examples" / "cluster" / "haproxy.cfg"],
            env=addresses | {"LISTEN": f"fd@{listener.fileno()}"},
            pass_fds=[listener.fileno()],
        )
        stack.enter_context(proxy)
        stack.callback(proxy.terminate)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        yield openai.OpenAI(base_url=url, api_key="none", max_retries=0, timeout=60), replicas


def ask(client, messages, **more):
    return client.chat.completions.create(model="any", messages=messages, max_tokens=4, **more)


@pytest.mark.parametrize("opening", [[], [{"role": "system", "content": "The same for all"}]])
def test_a_conversation_stays_on_its_cache(cluster, opening):
    client, replicas = cluster
    used = set()
    for conversation in range(12):
        messages = [*opening, {"role": "user", "content": f"Topic {conversation}"}]
        first = ask(client, messages)
        for turn in range(3):
            messages += [{"role": role, "content": str(turn)} for role in ("assistant", "user")]
            later = ask(client, messages)
            assert later.model == first.model
            assert later.usage.prompt_tokens_details.cached_tokens >= first.usage.prompt_tokens
        used.add(first.model)
    assert used == set(replicas)


@pytest.mark.parametrize(
    "key", [{"extra_headers": {"X-Conversation": "a"}}, {"prompt_cache_key": "a"}]
)
def test_a_key_outweighs_the_messages(cluster, key):
    texts = [[{"role": "user", "content": f"Topic {index}"}] for index in range(12)]
    assert len({ask(cluster[0], messages, **key).model for messages in texts}) == 1


def test_stopping_a_replica_under_load_fails_no_request(cluster):
    client, replicas = cluster
    answered, done = [], threading.Event()

    def load(name):
        while not done.is_set():
            messages = [{"role": "user", "content": f"{name} {len(answered)}"}]
            answered.append(ask(client, messages).model)

    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(load, name) for name in range(4)]
        try:
            wait_until(lambda: len(answered) > 40 and "1" in answered)
            replicas["1"].process.terminate()
            replicas["1"].process.wait()
            enough = len(answered) + 40
            wait_until(lambda: len(answered) > enough)
        finally:
            done.set()
        for each in clients:
            each.result()
    assert set(answered[-20:]) == {"2"}

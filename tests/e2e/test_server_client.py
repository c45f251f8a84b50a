"""OpenAI's own client, against a real model. Qwen2.5's template gives that model tools."""

import json
from typing import Literal

import openai
import pytest
from pydantic import BaseModel
from tokenizers import Tokenizer
from wire_support import CONTEXT, KEY

# The client has deprecated text completions.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated")

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
ASK = {"model": "any", "messages": QUESTION, "temperature": 0}


class Weather(BaseModel):
    """Tells the weather in a city."""

    city: Literal["Paris", "Oslo"]


class Answer(BaseModel):
    capital: Literal["Lyon", "Paris", "Rome"]
    is_certain: bool


@pytest.fixture
def client(real_with_tools):
    with openai.OpenAI(base_url=f"{real_with_tools.url}/v1", api_key=KEY, max_retries=0) as opened:
        yield opened


def test_a_stream_adds_up_to_the_reply(client):
    fields = ASK | {"max_completion_tokens": 10, "logprobs": True}
    whole = client.chat.completions.create(**fields)
    assert "Paris" in whole.choices[0].message.content
    stream = client.chat.completions.create(
        stream=True, stream_options={"include_usage": True}, **fields
    )
    state = openai.lib.streaming.chat.ChatCompletionStreamState()
    for chunk in stream:
        state.handle_chunk(chunk)
    joined = state.current_completion_snapshot
    assert joined.choices[0].message.role == "assistant"
    assert joined.choices[0].message.content == whole.choices[0].message.content
    assert joined.choices[0].logprobs.content == whole.choices[0].logprobs.content
    assert joined.usage.prompt_tokens_details.cached_tokens == whole.usage.prompt_tokens - 1


def test_a_character_of_several_tokens_arrives_whole(client):
    format_ = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"const": "歪🦙"}}}
    stream = client.chat.completions.create(
        response_format=format_, logprobs=True, stream=True, **ASK
    )
    choices = [chunk.choices[0] for chunk in stream]
    text = "".join(choice.delta.content or "" for choice in choices)
    scored = [entry for choice in choices if choice.logprobs for entry in choice.logprobs.content]
    assert json.loads(text) == "歪🦙"
    assert b"".join(bytes(entry.bytes) for entry in scored) == text.encode()
    assert "\ufffd" in [entry.token for entry in scored]


def test_parts_of_characters_and_escapes_keep_their_bytes(client, small_model):
    text = "歪🦙\U0001d800\U0002d800"  # json-c 0.16 misreads the last two when they are escaped
    tokenizer = Tokenizer.from_file(str(small_model / "tokenizer.json"))

    def tokenize(content):
        body = json.dumps({"content": content, "with_pieces": True}).encode()
        url = str(client.base_url.join("/tokenize"))
        return client.post(url, content=body, cast_to=object)["tokens"]

    assert [token["id"] for token in tokenize(text)] == tokenizer.encode(text).ids
    assert b"".join(bytes(token["piece"]) for token in tokenize("🦙")) == "🦙".encode()
    assert tokenize("a\ud83e") == tokenize("a\ufffd")
    reply = client.completions.create(model="any", prompt="🦙", echo=True, logprobs=0, max_tokens=0)
    names = [name.removeprefix("bytes:") for name in reply.choices[0].logprobs.tokens]
    assert "".join(names) == r"\xf0\x9f\xa6\x99"


def test_a_tool_loop(client):
    messages = [{"role": "user", "content": "How is the weather in Paris?"}]
    fields = ASK | {"messages": messages, "tools": [openai.pydantic_function_tool(Weather)]}
    with client.chat.completions.stream(
        tool_choice="required",
        parallel_tool_calls=False,
        stream_options={"include_usage": True},
        **fields,
    ) as stream:
        first = stream.get_final_completion()
    [call] = first.choices[0].message.tool_calls
    assert first.choices[0].finish_reason == "tool_calls"
    assert call.function.parsed_arguments == Weather(city="Paris")

    messages.append(first.choices[0].message)
    messages.append({"role": "tool", "tool_call_id": call.id, "content": "Sunny, 21 degrees"})
    second = client.chat.completions.create(tool_choice="none", max_tokens=8, **fields)
    assert second.choices[0].message.content
    assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.prompt_tokens


def test_parse(client):
    reply = client.chat.completions.parse(response_format=Answer, **ASK)
    assert reply.choices[0].message.parsed.capital == "Paris"


def test_text_completions_and_models(client):
    [model] = client.models.list()
    assert client.models.retrieve(model.id) == model
    fields = {"model": model.id, "prompt": "One, two, three,", "max_tokens": 3, "temperature": 0}
    stream = client.completions.create(stream=True, **fields)
    assert "".join(chunk.choices[0].text for chunk in stream) == " four, five"


def test_errors_are_the_clients_own(client):
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()
    with pytest.raises(openai.BadRequestError) as raised:
        client.completions.create(model="any", prompt="falcon " * CONTEXT)
    assert raised.value.code == "context_length_exceeded"

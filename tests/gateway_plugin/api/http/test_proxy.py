import json

import anthropic
import openai
import pytest
from aiohttp import web

from tests.support.gateway import CHEAP, DEAR, Gateway, model
from tests.support.node import Node, event
from tests.support.processes import wait_for

ANSWER = "Paris is the capital of France, and its largest city."
EASY = "Tom has 3 apples and buys 4 more. How many apples does he have now?"


async def named_events(request, events):
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for one in events:
        await response.write(f"event: {one['type']}\n".encode() + event(one))
    return response


def speak_responses(body, request):
    text = {"type": "output_text", "text": ANSWER, "annotations": []}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}
    whole = {"id": "resp_1", "object": "response", "output": [message]}
    whole["previous_response_id"] = body.get("previous_response_id")
    if not body.get("stream"):
        return web.json_response(whole)
    events = [
        {"type": "response.created", "response": whole | {"output": []}},
        {"type": "response.output_text.delta", "delta": ANSWER},
        {"type": "response.completed", "response": whole},
    ]
    return named_events(request, events[: 2 if body.get("instructions") == "die" else 3])


def speak_messages(body, request):
    usage = {"input_tokens": 9, "output_tokens": 5}
    whole = {"id": "msg_1", "type": "message", "role": "assistant", "content": [], "usage": usage}
    if not body.get("stream"):
        return web.json_response(whole | {"content": [{"type": "text", "text": ANSWER}]})
    events = [
        {"type": "message_start", "message": whole},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {
            "type": "content_block_delta",
            "index": 0,
            "delta": {"type": "text_delta", "text": ANSWER},
        },
        {"type": "message_stop"},
    ]
    return named_events(request, events[: 3 if body.get("system") == "die" else 4])


def speak(body, request):
    if request.path == "/v1/responses":
        return speak_responses(body, request)
    return speak_messages(body, request) if request.path == "/v1/messages" else ANSWER


@pytest.fixture(scope="module")
def nodes():
    with Node(speak) as a, Node(speak) as b, Node(speak) as dear:
        yield {"a": a, "b": b, "dear": dear}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, nodes):
    own = {"model": "own-name", "api_key_env": "NODE_KEY", "protocols": ["chat", "messages"]}
    cheap = [("a", nodes["a"]), ("b", nodes["b"])]
    config = {
        "models": {
            CHEAP: model(*cheap, price=0.1, context_tokens=2000, tools=False),
            DEAR: model(("dear", nodes["dear"], own), price=10, images=True),
            "模型": model(("nœud", nodes["a"]), routable=False),
        },
        "routing": {"aliases": {"gpt-4": "auto:0.5"}},
        "judging": {"sample_rate": 1.0},
    }
    with Gateway(tmp_path_factory.mktemp("gateway"), config, NODE_KEY="node-secret") as gateway:
        yield gateway


@pytest.fixture
def sdk(gateway):
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="mine", max_retries=0) as client:
        yield client


def test_a_prompt_is_routed_streamed_scored_and_counted(gateway, sdk):
    scored = gateway.metric("assay_score_count", source="live")
    written = gateway.metric("assay_tokens_total", model=CHEAP, type="output")
    raw = sdk.chat.completions.with_raw_response.create(
        model="auto:0.5",
        messages=[{"role": "user", "content": EASY}],
        stream=True,
        stream_options={"include_usage": True},
    )
    *chunks, last = raw.parse()
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == ANSWER
    assert (raw.headers["x-assay-model"], raw.headers["x-assay-node"] in "ab") == (CHEAP, True)
    wait_for(lambda: gateway.metric("assay_score_count", source="live") > scored)
    now_written = gateway.metric("assay_tokens_total", model=CHEAP, type="output")
    assert now_written - written == last.usage.completion_tokens
    assert gateway.metric("assay_estimated_savings_usd", mode="routed") > 0
    assert gateway.metric("assay_time_to_first_token_seconds_count", model=CHEAP) > 0


def test_only_the_model_name_changes_on_the_way(gateway, nodes):
    schema = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "object"}}}
    messages = [{"role": "user", "content": [{"type": "text", "text": "naïve 東京"}]}]
    body = {"model": DEAR, "messages": messages, "response_format": schema, "novel": [None, 2**63]}
    headers = {"cookie": "a=b", "x-request-id": "trace-me"}
    reply = gateway.request("/v1/chat/completions", body, "client-secret", headers)
    received = nodes["dear"].received[-1]
    assert received.body == body | {"model": "own-name"}
    assert received.headers["authorization"] == "Bearer node-secret"
    assert "cookie" not in received.headers
    assert reply.headers["x-request-id"] == "trace-me"
    wait_for(lambda: "trace-me" in gateway.log())
    assert all(json.loads(line) for line in gateway.log().splitlines())
    assert not any(word in gateway.log() for word in ("secret", "naïve", "Paris"))


def test_a_clients_key_never_reaches_a_node_that_has_none(gateway, nodes):
    node = nodes[gateway.chat(model=CHEAP, key="client-secret").headers["x-assay-node"]]
    assert "client-secret" not in str(node.received[-1].headers)


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ([{"type": "text", "text": EASY}, {"type": "image_url", "image_url": {"url": "x"}}], {}),
        (EASY, {"tools": [{"type": "function", "function": {"name": "add"}}]}),
        (EASY * 6000, {}),
    ],
    ids=["image", "tools", "400 kB"],
)
def test_a_model_that_cannot_take_the_request_is_passed_over(gateway, content, fields):
    assert gateway.chat(EASY, "auto:0.5").headers["x-assay-model"] == CHEAP
    assert gateway.chat(content, "auto:0.5", **fields).headers["x-assay-model"] == DEAR


def test_an_alias_opts_in_to_routing_and_is_listed(gateway, sdk):
    assert gateway.chat(EASY, "gpt-4").headers["x-assay-model"] == CHEAP
    assert {one.id for one in sdk.models.list()} == {"auto", CHEAP, DEAR, "模型", "gpt-4"}


def test_a_name_beyond_ascii_is_encoded_in_headers(gateway):
    assert gateway.chat(model="模型").headers["x-assay-node"] == "n%C5%93ud"


def test_a_prompt_in_another_language_is_not_silently_misrouted(gateway):
    headers = gateway.chat("请解释为什么天空是蓝色的，并给出两个例子。", "auto:0.5").headers
    assert (headers["x-assay-model"], headers["x-assay-reason"]) == (DEAR, "unfamiliar")


def test_a_conversation_keeps_its_model_and_node_and_keys_do_not_share_them(gateway):
    def placed(key, *later):
        body = {"model": "auto:0.5", "messages": [{"role": "user", "content": EASY}, *later]}
        headers = gateway.request("/v1/chat/completions", body, key).headers
        return headers["x-assay-model"], headers["x-assay-node"]

    reply = {"role": "assistant", "content": "Shall I go on?"}
    places = {key: placed(key) for key in "abcdefghijkl"}
    assert set(places.values()) == {(CHEAP, "a"), (CHEAP, "b")}
    for key, place in places.items():
        assert placed(key, reply, {"role": "user", "content": "yes"}) == place
        assert placed(key, reply, {"role": "tool", "content": "Prove the lemma."}) == place


@pytest.mark.parametrize("stream", [False, True])
def test_a_previous_response_goes_back_to_its_node(sdk, nodes, stream):
    def ask(text, **fields):
        raw = sdk.responses.with_raw_response.create(
            model="auto:max", input=text, stream=stream, **fields
        )
        response = list(raw.parse())[-1].response if stream else raw.parse()
        assert response.output_text == ANSWER
        return response, raw.headers["x-assay-node"]

    first, home = ask(EASY)
    for number in range(8):
        later, node = ask(f"And then question {number}?", previous_response_id=first.id)
        assert (node, later.previous_response_id) == (home, first.id)
        assert nodes[home].received[-1].body["previous_response_id"] == "resp_1"


def test_a_responses_stream_that_dies_raises_in_the_sdk(sdk):
    with pytest.raises(openai.APIError, match="did not finish"):
        list(sdk.responses.create(model=CHEAP, input=EASY, instructions="die", stream=True))


def test_anthropic_messages_pass_through(gateway, nodes):
    client = anthropic.Anthropic(base_url=gateway.url, api_key="mine", max_retries=0)
    ask = {"model": DEAR, "max_tokens": 50, "messages": [{"role": "user", "content": EASY}]}
    assert client.messages.create(**ask).content[0].text == ANSWER
    headers = nodes["dear"].received[-1].headers
    assert (headers["x-api-key"], "anthropic-version" in headers) == ("node-secret", True)
    with client.messages.stream(**ask) as stream:
        assert "".join(stream.text_stream) == ANSWER
    with pytest.raises(anthropic.APIError, match="did not finish"):
        list(client.messages.create(**ask, system="die", stream=True))
    with pytest.raises(anthropic.NotFoundError, match="no model 'nope'"):
        client.messages.create(**ask | {"model": "nope"})


@pytest.mark.slow
def test_junk_gets_a_clear_refusal_and_adds_no_series(start_gateway, nodes):
    # On the shared gateway, other tests' answers are still being scored, which adds series.
    gateway = start_gateway({"models": {CHEAP: model(("a", nodes["a"]))}})

    def junk(word):
        assert gateway.chat(model=word).json()["error"]["code"] == "not_found"
        assert gateway.chat(model=f"auto:{word}").status == 400
        assert gateway.request(f"/{word}").status == 404
        assert gateway.request("/v1/chat/completions", {"model": "auto", word: 1}).status == 400
        return {(one.name, *one.labels.values()) for one in gateway.samples()}

    first = junk("junk")
    for number in range(5):
        assert junk(f"junk{number}") == first


def test_a_page_of_another_site_cannot_spend_through_a_keyless_gateway(gateway):
    def status(origin):
        return gateway.request("/v1/route", {"prompt": "x"}, headers={"origin": origin}).status

    assert (status("https://site.example"), status(gateway.url)) == (403, 200)

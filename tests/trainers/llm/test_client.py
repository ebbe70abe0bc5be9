import asyncio
import base64
import sqlite3
import time

import pytest
from aiohttp import web
from pydantic import BaseModel, Field

from gateway_plugin.errors import InvalidInput
from tests.support.node import last_text
from trainers.commands.llm_options import LlmOptions
from trainers.llm import Budget, Cache, CallFailed, Client, Endpoint, OverBudget, map_calls, user

KEY = "sk-not-a-real-key"


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr("trainers.llm.client._FIRST_BACKOFF_SECONDS", 0.001)


def client(*nodes, cap=None, **settings):
    endpoints = [Endpoint(node.url, "model", **settings) for node in nodes]
    return Client(*endpoints, cache=Cache(), budget=Budget(cap))


def script(*answers):
    waiting = list(answers)
    return lambda body: waiting.pop(0)


async def ask_many(llm, count, max_tokens=9):
    async with llm:
        return await map_calls("", lambda n: llm.ask(f"q{n}", max_tokens=max_tokens), range(count))


async def test_only_what_was_asked_for_is_sent_and_only_once(start_node):
    node = start_node(lambda body: "four")
    for _ in range(2):
        async with client(node) as llm:
            replies = await asyncio.gather(*(llm.ask("2+2?", max_tokens=9) for _ in range(3)))
        assert {reply.text for reply in replies} == {"four"}
    assert [received.body for received in node.received] == [
        {"model": "model", "messages": [{"role": "user", "content": "2+2?"}], "max_tokens": 9}
    ]


def test_media_is_sent_inline(tmp_path):
    for name in ("a.JPG", "b.wav"):
        (tmp_path / name).write_bytes(b"bytes")
    data = base64.b64encode(b"bytes").decode()
    assert user("What?", tmp_path / "a.JPG", tmp_path / "b.wav")["content"] == [
        {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{data}"}},
        {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}},
        {"type": "text", "text": "What?"},
    ]


async def test_a_retry_waits_as_long_as_it_is_told_to(start_node):
    busy = web.Response(status=429, headers={"Retry-After": "0.3"})
    node = start_node(script(busy, web.Response(status=500), "done"))
    start = time.monotonic()
    assert (await ask_many(client(node), 1))[0].text == "done"
    assert time.monotonic() - start >= 0.3


@pytest.mark.parametrize(("status", "attempts"), [(500, 4), (400, 1), (307, 1), (200, 1)])
async def test_a_failure_is_returned_and_not_cached(start_node, status, attempts):
    node = start_node(lambda body: web.Response(status=status, headers={"Location": "/v1/other"}))
    assert isinstance((await ask_many(client(node), 1))[0], CallFailed)
    assert len(node.received) == attempts
    node.answer = lambda body: "mended"
    assert (await ask_many(client(node), 1))[0].text == "mended"


async def test_a_refused_key_ends_the_calls_and_is_never_shown(start_node, monkeypatch):
    monkeypatch.setenv("NODE_KEY", KEY)
    node = start_node(lambda body: web.Response(status=401, text=f"bad key {KEY}"))
    failures = await ask_many(client(node, api_key_env="NODE_KEY", concurrency=1), 20)
    assert {str(failure) for failure in failures} == {f"{node.url} answered 401: bad key [key]"}
    assert [received.headers["authorization"] for received in node.received] == [f"Bearer {KEY}"]


@pytest.mark.parametrize("fault", ["throttled", "silent"])
async def test_a_hopeless_endpoint_is_given_up(start_node, monkeypatch, fault):
    async def failing(body):
        await asyncio.sleep(60 if fault == "silent" else 0)
        return web.Response(status=429, headers={"Retry-After": "0"})

    monkeypatch.setattr(f"trainers.llm.endpoint._{fault.upper()}_SECONDS", 0)
    node = start_node(failing)
    patience = 0.05 if fault == "silent" else 60
    failures = await ask_many(client(node, concurrency=1, timeout_seconds=patience), 50)
    assert all(isinstance(failure, CallFailed) for failure in failures)
    assert len(node.received) <= 8


async def test_the_cache_holds_no_key(start_node, monkeypatch, home):
    monkeypatch.setenv("NODE_KEY", KEY)
    await ask_many(client(start_node(lambda body: f"yours is {KEY}"), api_key_env="NODE_KEY"), 1)
    stored = b"".join(path.read_bytes() for path in home.iterdir())
    assert b"yours is [key]" in stored
    assert KEY.encode() not in stored


async def test_a_replica_takes_over_from_a_dead_one(start_node):
    dead, live = start_node(lambda body: web.Response(status=502)), start_node(last_text)
    replies = await ask_many(client(dead, live), 6)
    assert [reply.text for reply in replies] == [f"q{n}" for n in range(6)]


async def test_a_reasoning_model_gets_the_limit_under_its_own_name(start_node):
    node = start_node(script(web.Response(status=400, text="Use 'max_completion_tokens'"), "ok"))
    await ask_many(client(node), 1)
    assert node.received[1].body.keys() == {"model", "messages", "max_completion_tokens"}


async def test_concurrency_and_rate_are_bounded(start_node):
    open_calls, seen = set(), []

    async def slowly(body):
        open_calls.add(last_text(body))
        seen.append(len(open_calls))
        await asyncio.sleep(0.02)
        open_calls.remove(last_text(body))
        return "ok"

    await ask_many(client(start_node(slowly), concurrency=3), 12)
    assert max(seen) <= 3
    start = time.monotonic()
    await ask_many(client(start_node(), requests_per_minute=1200), 7)
    assert time.monotonic() - start >= 0.3


async def test_the_cap_holds_with_many_calls_in_flight(start_node):
    node = start_node(lambda body: " ".join(["word"] * 10))
    llm = client(node, cap=105, output_price=1e6, concurrency=64)
    with pytest.raises(OverBudget):
        await ask_many(llm, 100, max_tokens=20)
    assert llm.budget.spent == 10 * len(node.received) == 90


async def test_a_cancelled_run_keeps_the_replies_in_flight(start_node):
    async def slowly(body):
        await asyncio.sleep(0.1)
        return "ok"

    node = start_node(slowly)
    running = asyncio.create_task(ask_many(client(node), 12))
    while not node.received:
        await asyncio.sleep(0.005)
    running.cancel()
    await asyncio.gather(running, return_exceptions=True)
    await ask_many(client(node), 12)
    assert len(node.received) == 12


class Grade(BaseModel):
    score: int = Field(le=10)


async def test_structured_output_is_asked_for_again_with_its_fault(start_node):
    fenced = '<think>{"score": 1}</think>Sure:\n```json\n{"score": 7}\n```'
    node = start_node(script("no idea", '{"score": 70}', fenced, "a", "b"))
    async with client(node) as llm:
        assert await llm.ask_for(Grade, "Grade it.", max_tokens=9) == Grade(score=7)
        assert "less than or equal to 10" in last_text(node.received[2].body)
        with pytest.raises(CallFailed, match="no valid Grade in 2 tries"):
            await llm.ask_for(Grade, "Grade another.", max_tokens=9, tries=2)


def test_a_file_that_is_no_cache_is_left_alone(tmp_path):
    (tmp_path / "items.jsonl").write_text('{"prompt": "a"}\n' * 50)
    with sqlite3.connect(tmp_path / "ledger.db") as other:
        other.execute("CREATE TABLE pay (amount)")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(InvalidInput, match="reply cache"):
            Cache(path)
        assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"llm_model": None}, "--llm-model"),
        ({"llm_url": "localhost:1"}, "expected a URL"),
        ({"llm_key_env": KEY}, "never itself"),
        ({"llm_key_env": "UNSET_KEY"}, "UNSET_KEY"),
        ({"llm_prices": "1"}, "IN,OUT"),
        ({"max_spend": 1}, "--llm-prices"),
    ],
)
def test_options_are_checked_before_any_call(start_node, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        LlmOptions(**{"llm_url": start_node().url, "llm_model": "m"} | options).client()

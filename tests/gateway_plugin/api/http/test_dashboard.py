import hashlib

import pytest
from playwright.sync_api import expect

from tests.support.artifacts import republish
from tests.support.gateway import CHEAP, DEAR, model
from tests.support.processes import wait_for

pytestmark = pytest.mark.slow

EASY = "Tom has 3 apples and buys 4 more. How many apples does he have now?"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def visit(page):
    """Opens a gateway's page. A breach of its policy, or an outside asset, fails the test."""
    expect.set_options(timeout=60_000)
    urls, complaints = [], []
    page.on("request", lambda request: urls.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    def open_page(gateway):
        assert "default-src 'none'" in page.goto(gateway.url).headers["content-security-policy"]
        return page

    yield open_page
    assert all(url.startswith(urls[0]) for url in urls)
    assert not [text for text in complaints if "Content Security Policy" in text]


def cells(page, table, name):
    return page.locator(f"#{table} tbody tr", has_text=name).locator("td")


def test_it_adds_up_all_workers_and_shows_names_as_text(start_gateway, start_node, visit):
    cheap = model((MARKUP, start_node()), price=0.1, like=CHEAP)
    models = {f"<b>{CHEAP}": cheap, DEAR: model(("dear", start_node()), price=10.0)}
    gateway = start_gateway({"models": models, "judging": {"sample_rate": 0}}, "--workers", 2)
    wait_for(lambda: gateway.log().count('"message":"ready"') == 2, timeout=120)
    for _ in range(24):
        assert gateway.chat(EASY, "auto:0.5").status == 200
    answered = "assay_upstream_requests_total"
    assert 0 < gateway.metric(answered, worker="0") < 24

    page = visit(gateway)
    expect(page.locator("#status")).to_contain_text("2 workers")
    expect(cells(page, "models", CHEAP)).to_contain_text([f"<b>{CHEAP}", "24", "100%", "24"])
    expect(cells(page, "nodes", MARKUP).nth(5)).to_have_text("24")
    expect(page.locator("#tiles .card", has_text="Requests").locator("strong")).to_have_text("24")
    saved = gateway.metric("assay_estimated_savings_usd") / gateway.metric(
        "assay_baseline_cost_usd_total"
    )
    expect(page.locator("#tiles .card", has_text="savings")).to_contain_text(f"{saved:.0%}")
    assert page.locator("main img, main b").count() == 0

    bad = republish(gateway.artifacts, corrupt=True)
    gateway.configure({MARKUP: 1})
    expect(cells(page, "artifacts", "checksum")).to_contain_text(["router", bad, "refused"])
    expect(page.locator("#config-error")).to_contain_text(f"{MARKUP}: unknown key")

    page.set_viewport_size({"width": 380, "height": 800})
    assert page.locator("html").bounding_box()["width"] == 380
    assert page.locator("#traffic").bounding_box()["width"] < 380


def test_it_asks_for_an_admin_key_and_then_explains_a_decision(start_gateway, visit):
    keys = [
        {"name": role, "sha256": hashlib.sha256(role.encode()).hexdigest(), "roles": [role]}
        for role in ("client", "admin")
    ]
    gateway = start_gateway({"keys": keys})
    assert gateway.request("/dashboard/overview").status == 401
    page = visit(gateway)
    for key, refusal in [("a guess", "not known"), ("client", "lacks the admin role")]:
        page.fill("#key", key)
        page.press("#key", "Enter")
        expect(page.locator("#key-error")).to_contain_text(refusal)
        expect(page.locator("main")).to_be_hidden()
    page.fill("#key", "admin")
    page.press("#key", "Enter")
    expect(page.locator("#nodes")).to_contain_text("No node")

    for prompt, quality, words in [
        (EASY, 0.8, "of the cost"),
        ("空はなぜ青いの?", 0.9, "far from"),
    ]:
        decision = gateway.request("/v1/route", {"prompt": prompt, "quality": quality}, "admin")
        page.fill("#prompt", prompt)
        page.select_option("#quality", str(quality))
        page.click("#try button")
        expect(page.locator("#decision p")).to_contain_text(words)
        expect(page.locator("#decision h3")).to_have_text(decision.json()["model"])
        expect(page.locator("#decision tbody tr")).to_have_count(len(decision.json()["candidates"]))

    gateway.process.kill()
    expect(page.locator("#status")).to_have_text("The gateway does not answer.")

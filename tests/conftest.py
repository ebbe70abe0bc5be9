import json
import os
from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from hypothesis import settings

from gateway_plugin.cli import main
from tests.support.components import program
from tests.support.gateway import Gateway
from tests.support.node import Node

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Lets `require` refuse an outside program to a test that `make check` runs."""
    os.environ["ASSAY_QUICK_TEST"] = "" if item.get_closest_marker("slow") else "1"


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees the developer's own state."""
    path = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("ASSAY_HOME", str(path))
    return path


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    def lines(self):
        assert self.code == 0, self.err
        return [json.loads(line) for line in self.out.split("\n") if line]


@pytest.fixture
def assay(capsys):
    """Run the command in this process. What would be a traceback fails the test."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Outcome(ended.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def start_node():
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Node(*arguments, **options))


@pytest.fixture
def start_gateway(tmp_path_factory):
    with ExitStack() as stack:

        def start(config=None, *flags, **variables):
            folder = tmp_path_factory.mktemp("gateway")
            return stack.enter_context(Gateway(folder, config, *flags, **variables))

        yield start


@pytest.fixture
def page():
    """A Chromium page. A script error or a dialog fails the test."""
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=quiet)
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield page
        browser.close()
    assert not faults

import json
import shutil
from pathlib import Path

import pytest

FORMAT_1 = Path(__file__).with_name("format_1")


@pytest.fixture(scope="session")
def copy_samples(tmp_path_factory):
    """Opening a sample may migrate it, so only copies are opened."""
    return lambda: shutil.copytree(FORMAT_1 / "samples", tmp_path_factory.mktemp("stored") / "copy")


@pytest.fixture
def samples(copy_samples, monkeypatch):
    folder = copy_samples()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("ASSAY_HOME", str(folder / "home"))
    return folder


@pytest.fixture(scope="session")
def expected():
    return lambda name: json.loads((FORMAT_1 / "expected" / f"{name}.json").read_text("utf-8"))

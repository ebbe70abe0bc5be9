"""Finding the real programs and data that tests run against."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"


def require(present, what):
    """A missing component fails in CI, and skips elsewhere."""
    assert not os.environ.get("ASSAY_QUICK_TEST"), f"this test starts {what}, so mark it `slow`"
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing: run make tools")
    return present


def program(name):
    return require(shutil.which(name), name)


def public_data(name):
    """A file of the public data sets, which are not part of the repository."""
    path = Path(os.environ.get("ASSAY_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"{name} is not under $ASSAY_DATA")
    return path

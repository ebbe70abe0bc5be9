import re

import pytest

from gateway_plugin.cli.commands import COMMANDS
from tests.support.components import ROOT

MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", *MANUAL, *ROOT.glob("gateway_plugin/starter/*/*.md")]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link into the repository."""
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def test_every_link_leads_somewhere():
    broken = [
        f"{page.relative_to(ROOT)}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_indexes_list_every_page():
    index = ROOT / "docs/README.md"
    listed = {index, *(target for target, _ in links(index))}
    for inner in [page for page in MANUAL if page.name == "README.md" and page in listed]:
        listed |= {target for target, _ in links(inner)}
    assert [page for page in MANUAL if page not in listed] == []


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.words)
def test_every_command_is_documented_and_has_help(assay, command):
    assert any(f"assay {command.words}" in page.read_text(encoding="utf-8") for page in PAGES)
    assert assay(*command.words.split(), "--help").out.startswith(f"Usage: assay {command.words}")

import json
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml

from tests.support.skills import answering, questions


@dataclass
class Pool:
    """Two models with opposite skills, their configuration, and items for them."""

    folder: Path
    nodes: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)

    def write_items(self, items):
        (self.folder / "items.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))

    def arguments(self):
        models = {
            name: {"input_usd_per_mtok": 1, "output_usd_per_mtok": 2}
            | {"nodes": [{"name": name, "url": node.url}]}
            | self.settings.get(name, {})
            for name, node in self.nodes.items()
        }
        (self.folder / "assay.yaml").write_text(yaml.safe_dump({"models": models}))
        return [self.folder / "items.jsonl", "--config", self.folder / "assay.yaml"]

    def calls(self):
        return [json.dumps(call.body) for node in self.nodes.values() for call in node.received]


@pytest.fixture
def pool(tmp_path, start_node):
    skills = {"adder": "sums", "atlas": "places"}
    made = Pool(tmp_path, {name: start_node(answering(skill)) for name, skill in skills.items()})
    made.write_items(questions(40))
    return made

import json
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image, ImageDraw

THINGS = ["plums", "stamps", "marbles", "tickets", "candles", "buttons", "pencils", "shells"]
NAMES = ["A baker", "The clerk", "A farmer", "One pupil", "The tailor", "A sailor"]
TOWNS = ["Oslo", "Lima", "Cairo", "Perth", "Quito", "Hanoi", "Dakar", "Turin", "Osaka", "Accra"]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def sums(count):
    chance = random.Random(0)
    for number in range(count):
        first, second = 100 + 7 * number, chance.randrange(11, 60)
        thing = THINGS[number % 8]
        question = (
            f"{NAMES[number % 6]} has {first} {thing} and is given {second} more {thing}. "
            f"How many {thing} are there altogether?"
        )
        yield {"id": f"sum-{number}", "question": question, "answer": str(first + second)}


def passages():
    for number, town in enumerate(TOWNS):
        context = f"The fair of {1900 + number} was held in {town}, after a long dispute."
        question = f"Where was the fair of {1900 + number} held?"
        yield {"id": f"fair-{number}", "context": context, "question": question, "answer": town}


def shapes(folder):
    for number in range(12):
        image, shape = Image.new("L", (48, 48)), ("circle", "square")[number % 2]
        draw = ImageDraw.Draw(image)
        (draw.rectangle if number % 2 else draw.ellipse)((4 + number, 6, 28 + number, 30), 255)
        image.save(folder / f"{shape}-{number}.png")
        yield {
            "id": f"shape-{number}",
            "question": "Which shape is drawn?",
            "choices": ["circle", "square", "star"],
            "answer": shape,
            "file": f"{shape}-{number}.png",
            "licence": "CC0",
        }


def tones(folder):
    for number in range(8):
        pitch = ("low", "high")[number % 2]
        wave = 0.3 * np.sin(np.arange(4000) * (0.1 + number % 2 + number / 100))
        soundfile.write(folder / f"tone-{number}.wav", wave, 8000)
        question = "What is the pitch of the tone?"
        yield {
            "id": f"tone-{number}",
            "question": question,
            "answer": pitch,
            "file": f"tone-{number}.wav",
        }


@dataclass
class Site:
    pool: Path
    out: Path
    run: object

    def build(self, requirement, size, *flags):
        arguments = ["--pool", self.pool, "--size", size, "--out", self.out]
        return self.run("build-benchmark", requirement, *arguments, *flags)

    def items(self, requirement, size, *flags):
        built = self.build(requirement, size, *flags)
        assert built.code == 0, built.err
        items = [json.loads(line) for line in self.out.read_text().splitlines()]
        assert len(items) == len({item["source_id"] for item in items}) == size
        return items

    def sources(self):
        lines = (line for path in self.pool.glob("*.jsonl") for line in path.open())
        return {row["id"]: row for row in map(json.loads, lines)}

    def replace(self, name, rows):
        write_lines(self.pool / f"{name}.jsonl", rows)


@pytest.fixture
def site(tmp_path, assay):
    pool = tmp_path / "pool"
    pool.mkdir()
    site = Site(pool, tmp_path / "out" / "set.jsonl", assay)
    site.replace("first", sums(24))
    site.replace("second", passages())
    site.replace("shapes", shapes(pool))
    site.replace("tones", tones(pool))
    return site

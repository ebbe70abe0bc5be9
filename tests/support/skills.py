"""Questions on two topics, and scripted models that know some of the topics."""

import random
import re

from tests.support.node import last_text

_GOODS = ["apples", "bolts", "coins", "stamps", "tickets", "bricks", "books", "eggs"]
_SUMS = [
    "A shop sells {a} {goods} on Monday and {b} on Tuesday. How many does it sell in all?",
    "Add {a} {goods} to {b} {goods}. What is the total?",
    "I had {a} {goods} and bought {b} more. How many have I now?",
]
_PLACES = [
    "Which city is the capital of the country of {land}?",
    "Travelling through {land}, where would I find its seat of government?",
    "Name the town where the parliament of {land} meets.",
]
_SYLLABLES = ["bor", "dal", "fen", "gar", "kel", "lum", "mor", "nav", "pel", "tor", "vin", "zan"]


def questions(count, seed=0):
    """Different questions, on each topic by turns."""
    draw, made = random.Random(seed), {}
    while len(made) < count:
        if len(made) % 2:
            land = "".join(draw.sample(_SYLLABLES, 3)).title()
            text, task = draw.choice(_PLACES).format(land=f"{land}ia"), "places"
        else:
            a, b, goods = draw.randint(100, 999), draw.randint(100, 999), draw.choice(_GOODS)
            text, task = draw.choice(_SUMS).format(a=a, b=b, goods=goods), "sums"
        made[text] = {"question": text, "answer": solve(text)[1], "task": task}
    return list(made.values())


def solve(question):
    """The topic and the answer."""
    if land := re.search(r"([A-Z][a-z]{8})ia\b", question):
        return "places", f"{land[1]}grad"
    return "sums", f"{sum(map(int, re.findall(r'[0-9]+', question))):,}"


def answering(*skills):
    def answer(body):
        topic, right = solve(last_text(body))
        wrong = "12" if topic == "sums" else "Springfield"
        return f"Let me think. That would be {right if topic in skills else wrong}, I believe."

    return answer

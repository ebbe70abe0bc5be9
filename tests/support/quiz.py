"""Questions, with nodes that answer them well or badly."""

import random

from tests.support.node import last_text

_CAPITALS = (
    "France:Paris Spain:Madrid Italy:Rome Germany:Berlin Japan:Tokyo Egypt:Cairo Peru:Lima "
    "Kenya:Nairobi Canada:Ottawa Norway:Oslo Greece:Athens Poland:Warsaw Chile:Santiago "
    "Cuba:Havana Austria:Vienna Ireland:Dublin Portugal:Lisbon Thailand:Bangkok Sweden:Stockholm "
    "Finland:Helsinki Hungary:Budapest Ghana:Accra Nepal:Kathmandu Turkey:Ankara Senegal:Dakar"
)
_FORMS = (
    "What is the capital of {}?",
    "Which city is the capital of {}?",
    "Name the capital city of {}.",
    "Tell me the capital of {}.",
    "What city serves as the capital of {}?",
    "Can you tell me what the capital of {} is?",
    "Which city is the capital and seat of government of {}?",
    "What is the name of the capital of {}?",
)
_ELSEWHERE = (
    "Bread rises because yeast turns sugar into carbon dioxide.",
    "A violin has four strings, which are tuned in fifths.",
    "Binary search halves a sorted range at every step.",
    "Bees dance to show each other where flowers grow.",
    "Water boils at a lower temperature on high mountains.",
)

ANSWERS = {
    form.format(country): f"The capital of {country} is {city}."
    for form in _FORMS
    for country, city in (pair.split(":") for pair in _CAPITALS.split())
}
QUESTIONS = list(ANSWERS)


def honest(body):
    return ANSWERS[last_text(body)]


def off_topic(body):
    return random.Random(last_text(body)).choice(_ELSEWHERE)

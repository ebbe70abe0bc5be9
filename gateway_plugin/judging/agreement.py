"""How far an answer says what a reference says, or what other nodes said."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence

from gateway_plugin.judging.lexicon import Lexicon
from gateway_plugin.judging.text import FUNCTION_WORDS, stems, words
from gateway_plugin.judging.verdict import Peer
from gateway_plugin.judging.views import Query

UNTRUSTED, TRUSTED = 0.25, 0.75
_MOST_PEERS = 32
_LONGEST_TEXT = 20_000
_ACCENT = re.compile(r"[\u0300-\u036f]")
_CITATION = re.compile(r"\[\^?\d+\^?\]|(?<=\d),(?=\d{3})")
_NUMERALS = {
    word: str(value)
    for value, word in enumerate(
        words("zero one two three four five six seven eight nine ten eleven twelve")
    )
}

Claims = Mapping[str, float]


def claims(query: Query, text: str, lexicon: Lexicon) -> Claims:
    """What the text adds to the question, by stem. Rare words, names and early words weigh most."""
    text = _CITATION.sub("", _ACCENT.sub("", unicodedata.normalize("NFKD", text[:_LONGEST_TEXT])))
    found: dict[str, float] = {}
    for written in re.findall(r"\w+", text):
        word = _NUMERALS.get(written.lower(), written.lower())
        if word in FUNCTION_WORDS:
            continue
        stem = word if word.isdigit() else stems([word])[0]
        if stem not in found:
            weight = lexicon.rarity(word) ** 2 * (1.0 if written.islower() else 2.0)
            found[stem] = weight / (1 + len(found) / 12) * (0.02 if stem in query.asked else 1.0)
    return found or dict.fromkeys(words(text) or [text.strip()], 1.0)


def overlap(first: Claims, second: Claims) -> float:
    """Near 1 where either holds the other, so that a word agrees with a sentence that has it."""
    held = [
        math.fsum(weight for stem, weight in one.items() if stem in other)
        / (math.fsum(one.values()) + 1e-9)
        for one, other in ((first, second), (second, first))
    ]
    return 0.8 * max(held) + 0.2 * min(held)


def reference_similarity(query: Query, output: str, reference: str, lexicon: Lexicon) -> float:
    shared = overlap(claims(query, output, lexicon), claims(query, reference, lexicon))
    meaning = float(lexicon.meaning(words(output)) @ lexicon.meaning(words(reference)))
    return shared + (1 - shared) * max(meaning, 0.0) ** 2


def peer_agreement(
    query: Query, output: str, peers: Sequence[Peer], lexicon: Lexicon
) -> float | None:
    """In 0..1, or None where no peer is trusted enough to count.

    A peer's voice grows with its trust, from nothing at `UNTRUSTED`. Peers below `TRUSTED` share
    one voice, that of the most trusted of them, and those that say the same thing count once.
    """
    heard = sorted(
        (peer for peer in peers if peer.trust > UNTRUSTED and peer.output.strip()),
        key=lambda peer: (-peer.trust, peer.output),
    )[:_MOST_PEERS]
    if not heard:
        return None
    said = claims(query, output, lexicon)
    trusted: list[tuple[Claims, float]] = []
    doubted: list[tuple[Claims, float]] = []
    for peer in heard:
        theirs, voice = claims(query, peer.output, lexicon), min(peer.trust, 1.0) - UNTRUSTED
        if peer.trust >= TRUSTED:
            trusted.append((theirs, voice))
        elif all(overlap(theirs, other) < 0.9 for other, _ in doubted):
            doubted.append((theirs, voice))
    together = sum(voice for _, voice in doubted)
    voices = trusted + [(theirs, voice * doubted[0][1] / together) for theirs, voice in doubted]
    support = sum(voice * math.sqrt(overlap(said, theirs)) for theirs, voice in voices)
    return support / sum(voice for _, voice in voices)

"""Reads a requirement without an LLM: what its items are about, and what form they take."""

import re
from dataclasses import dataclass

from trainers.benchmark_agent.draft import Modality
from trainers.benchmark_agent.plan import Step

_IMAGE = r"images?|pictures?|photo(?:graph)?s?|visual|vision"
_AUDIO = (
    r"audio|spoken|(?<!hate )(?<!free )(?<!of )speech|listening|voices?|(?:read )?aloud|recordings?"
)
_TRANSCRIPT = r"transcripts?|transcribed"
_CHOICES = r"multiple[ -]choice|mcqs?|distractors?|(?:\w+ )?(?:options|choices)"
_NOISE = r"nois[ey]|static|grainy"
_DEGRADATIONS = {
    "blur": r"blur\w*|out[ -]of[ -]focus",
    "noise": _NOISE,
    "low_resolution": r"low[ -]res\w*|pixelat\w+|downsampled",
    "jpeg": r"jpe?g|compress\w+",
    "dark": r"dark|dim|low[ -]light",
}
_HARDER = r"degrad\w+|corrupt\w+|distort\w+|robust\w*|(?:low|poor|bad)[ -]quality"
_PERCEIVING = r"recogni\w+|classif\w+|identif\w+|understand\w*|perce\w+"
_FILLER = (
    r"i|we|need|want|to|a|an|the|of|on|in|for|with|under|that|which|is|are|be|it|its|can|how|well"
    r"|whether|and|or|about|as|when|they|from|against|build|create|make|test\w*|evaluat\w+"
    r"|measur\w+|check\w*|assess\w*|benchmarks?|sets?|(?:language )?models?|llms?|ability|skills?"
    r"|questions?|items?|tasks?|format|form|background|added|conditions?|clips?|involving"
)
_CLAUSE_END = r"[;\n]|\.(?:\s|$)|,(?![^(]*\))| and | plus | as well as "
_COUNTS = {"two": 2, "three": 3, "four": 4, "five": 5, "six": 6}


def _pattern(*alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(alternatives)})\b", re.IGNORECASE)


@dataclass(frozen=True)
class Requirement:
    """A requirement, or one clause of it."""

    text: str

    @property
    def modality(self) -> Modality | None:
        if self._says(_TRANSCRIPT):
            return "text"
        return "image" if self._says(_IMAGE) else "audio" if self._says(_AUDIO) else None

    @property
    def source_modalities(self) -> tuple[Modality, ...]:
        """The modalities that tools with no LLM can turn into the one that is asked for."""
        if self._says(_TRANSCRIPT):
            return ("audio",)
        if self.modality is None:
            return ("text", "image", "audio")
        return ("audio", "text") if self.modality == "audio" else (self.modality,)

    @property
    def topic(self) -> str:
        """The words about the subject. `images of dogs` must not match on `images`."""
        form = [_IMAGE, _AUDIO, _TRANSCRIPT, _CHOICES, _FILLER]
        if self.modality:
            form += [_PERCEIVING, _HARDER, *_DEGRADATIONS.values()]
        return " ".join(re.findall(r"\w[\w'-]*", _pattern(*form).sub(" ", self.text)))

    @property
    def wants_choices(self) -> bool:
        return self._says(_CHOICES)

    def clauses(self) -> list["Requirement"]:
        parts = map(str.strip, re.split(_CLAUSE_END, self.text))
        return [Requirement(part) for part in parts if part]

    def variants(self, source: str) -> list[tuple[Step, ...]]:
        """The steps for a source of this modality: one list for each degradation that is named."""
        steps = []
        if self.wants_choices:
            steps.append(Step(tool="add_choices", arguments={"count": self._option_count()}))
        if source == "text" and self.modality == "audio":
            steps.append(Step(tool="text_to_speech"))
        if "audio" in (source, self.modality) and self._says(_NOISE, _HARDER):
            steps.append(Step(tool="add_noise"))
        if source == "audio" and self.modality == "text":
            steps.append(Step(tool="speech_to_text"))
        kinds = [kind for kind, words in _DEGRADATIONS.items() if self._says(words)]
        if source != "image" or not (kinds or self._says(_HARDER)):
            return [tuple(steps)]
        return [
            (*steps, Step(tool="degrade_image", arguments={"kind": kind}))
            for kind in kinds or _DEGRADATIONS
        ]

    def _says(self, *alternatives: str) -> bool:
        return bool(_pattern(*alternatives).search(self.text))

    def _option_count(self) -> int:
        found = re.search(r"(\w+)[ -](?:answer )?(?:options?|choices|way)", self.text.lower())
        said = found[1] if found else ""
        return min(max(int(said), 2), 10) if said.isdecimal() else _COUNTS.get(said, 4)

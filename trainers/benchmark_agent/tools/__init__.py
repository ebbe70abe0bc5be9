"""Every tool that a plan or an LLM may name."""

from collections.abc import Mapping

from trainers.benchmark_agent.tools.audio import AddNoise, SpeechToText, TextToSpeech
from trainers.benchmark_agent.tools.choices import AddChoices, ShuffleChoices
from trainers.benchmark_agent.tools.images import DegradeImage
from trainers.benchmark_agent.tools.tool import Tool
from trainers.benchmark_agent.tools.writing import (
    BuildContext,
    ChangeReasoning,
    RewriteQuestion,
    WriteDialogue,
)

TOOLS: Mapping[str, type[Tool]] = {
    "build_context": BuildContext,
    "rewrite_question": RewriteQuestion,
    "write_dialogue": WriteDialogue,
    "change_reasoning": ChangeReasoning,
    "add_choices": AddChoices,
    "shuffle_choices": ShuffleChoices,
    "degrade_image": DegradeImage,
    "text_to_speech": TextToSpeech,
    "speech_to_text": SpeechToText,
    "add_noise": AddNoise,
}


def catalogue() -> dict[str, object]:
    """The tools as an LLM is shown them."""
    return {
        name: {
            "does": tool.__doc__,
            "takes": tool.takes or "any modality",
            "arguments": tool.model_json_schema()["properties"],
        }
        for name, tool in TOOLS.items()
    }

"""Speech from text, text from speech, and noise."""

import asyncio
import functools
import io
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from pydantic import Field

from gateway_plugin.errors import Unavailable
from gateway_plugin.numeric.arrays import Floats
from trainers.benchmark_agent.draft import Draft
from trainers.benchmark_agent.tools.tool import Rejected, Tool, ToolRuntime

WHISPER = "openai/whisper-base"
_WHISPER_RATE = 16_000
_LISTEN = "Listen to the recording, and answer the question in it."


class TextToSpeech(Tool):
    """Read the context and the question aloud, in place of their text."""

    takes, gives = "text", "audio"

    async def apply(self, draft: Draft, runtime: ToolRuntime) -> Draft:
        if not (program := shutil.which("espeak-ng")):
            raise Unavailable("text_to_speech needs the program espeak-ng on PATH")
        spoken = "\n".join(filter(None, (draft.context, draft.question)))
        # The text goes in on stdin, and `[[` is split, since it would start phoneme codes.
        said = await asyncio.to_thread(
            subprocess.run,
            [program, "-v", "en-us", "-s", "155", "--stdin", "--stdout"],
            input=spoken.replace("[", "[ ").encode(),
            capture_output=True,
        )
        if said.returncode or not said.stdout:
            raise Rejected("espeak-ng could not read it")
        file = _save_wav(runtime, *soundfile.read(io.BytesIO(said.stdout)))
        return replace(draft, question=_LISTEN, context="", spoken=spoken, file=file)


class SpeechToText(Tool):
    """Replace a recording by its transcript."""

    takes, gives = "audio", "text"

    async def apply(self, draft: Draft, runtime: ToolRuntime) -> Draft:
        from scipy.signal import resample_poly

        samples, rate = soundfile.read(draft.file, dtype="float32", always_2d=True)
        mono = resample_poly(samples.mean(axis=1), _WHISPER_RATE, rate)
        if not (heard := _whisper()(mono, return_timestamps=True)["text"].strip()):
            raise Rejected("nothing was heard")
        context = "\n\n".join(filter(None, (draft.context, f"Transcript of a recording: {heard}")))
        return replace(draft, context=context, spoken="", file=None)


class AddNoise(Tool):
    """Add white noise to a recording. Speech is still clear at 10 dB, and hard at 0."""

    takes = "audio"

    snr_db: float = Field(default=10, ge=-5, le=40)

    async def apply(self, draft: Draft, runtime: ToolRuntime) -> Draft:
        samples, rate = soundfile.read(draft.file)
        spread = np.sqrt(np.mean(samples**2) / 10 ** (self.snr_db / 10))
        noisy = runtime.rng(draft).normal(samples, spread)
        return replace(draft, file=_save_wav(runtime, noisy / max(1, np.abs(noisy).max()), rate))


def _save_wav(runtime: ToolRuntime, samples: Floats, rate: int) -> Path:
    saved = io.BytesIO()
    soundfile.write(saved, samples, rate, format="WAV", subtype="PCM_16")
    return runtime.save_media(saved.getvalue(), ".wav")


@functools.cache
def _whisper() -> Any:
    from transformers import pipeline

    try:
        return pipeline("automatic-speech-recognition", WHISPER)
    except OSError as error:
        raise Unavailable(f"cannot load {WHISPER}: {str(error).splitlines()[0]}") from error

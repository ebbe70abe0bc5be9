"""The tool that degrades images."""

import io
from dataclasses import replace
from typing import Literal

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter
from pydantic import Field

from trainers.benchmark_agent.draft import Draft
from trainers.benchmark_agent.tools.tool import Tool, ToolRuntime

Degradation = Literal["blur", "noise", "low_resolution", "jpeg", "dark"]


class DegradeImage(Tool):
    """Make an image harder to read. At strength 0.5 a person still can."""

    takes = "image"

    kind: Degradation = "blur"
    strength: float = Field(default=0.5, gt=0, le=1)

    async def apply(self, draft: Draft, runtime: ToolRuntime) -> Draft:
        assert draft.file
        with Image.open(draft.file) as opened:
            image = opened.convert("L" if opened.mode == "L" else "RGB")
        saved = io.BytesIO()
        self._degrade(image, runtime.rng(draft)).save(saved, "PNG")
        return replace(draft, file=runtime.save_media(saved.getvalue(), ".png"))

    def _degrade(self, image: Image.Image, rng: np.random.Generator) -> Image.Image:
        match self.kind:
            case "blur":
                radius = self.strength * max(2.0, min(image.size) / 60)
                return image.filter(ImageFilter.GaussianBlur(radius))
            case "noise":
                noisy = rng.normal(np.asarray(image), 60 * self.strength)
                return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))
            case "low_resolution":
                factor = 1 + self.strength * max(2.0, min(image.size) / 40)
                small = max(1, round(image.width / factor)), max(1, round(image.height / factor))
                return image.resize(small).resize(image.size, Image.Resampling.NEAREST)
            case "jpeg":
                packed = io.BytesIO()
                image.save(packed, "JPEG", quality=round(30 - 28 * self.strength))
                return Image.open(packed)
            case "dark":
                return ImageEnhance.Brightness(image).enhance(1 - 0.9 * self.strength**0.5)

"""Each model's abilities: the part of an item response fit that the gateway serves."""

from typing import Self

from pydantic import BaseModel, FiniteFloat, model_validator

from gateway_plugin.artifacts.artifact import Artifact

ABILITIES = "abilities.json"


class Dimension(BaseModel, frozen=True):
    """One ability. `benchmarks` are those whose scores rise with it, the closest first."""

    name: str
    benchmarks: tuple[str, ...]


class ModelAbilities(BaseModel, frozen=True):
    """A model's ability on each dimension, in standard deviations of the fitted models."""

    ability: tuple[FiniteFloat, ...]
    standard_error: tuple[FiniteFloat, ...]
    answers: int


class Abilities(BaseModel, frozen=True):
    """The contents of `abilities.json`."""

    dimensions: tuple[Dimension, ...]
    models: dict[str, ModelAbilities]

    @classmethod
    def load(cls, artifact: Artifact) -> Self:
        return cls.model_validate(artifact.json(ABILITIES))

    @model_validator(mode="after")
    def _one_value_a_dimension(self) -> Self:
        for name, model in self.models.items():
            if not len(model.ability) == len(model.standard_error) == len(self.dimensions):
                raise ValueError(f"{name} lacks a value for some dimension")
        return self

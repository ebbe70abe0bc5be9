"""Scores drawn from a known item response model."""

import json
from dataclasses import dataclass

import numpy as np
from scipy.special import expit


@dataclass
class Planted:
    """Item `n` measures ability `n % dimensions`, and belongs to the benchmark of that number."""

    scores: np.ndarray
    abilities: np.ndarray
    slopes: np.ndarray
    intercepts: np.ndarray

    def write(self, path, models=None, items=None, **columns):
        """In the routing form. Each of `columns` is a function of the item's number."""
        count, dimensions = self.slopes.shape
        lines = []
        for item in range(count) if items is None else items:
            scores = {
                f"m{model}": self.scores[item, model]
                for model in (range(len(self.abilities)) if models is None else models)
                if not np.isnan(self.scores[item, model])
            }
            row = {"id": f"q{item}", "task": f"bench{item % dimensions}", "scores": scores}
            lines.append(json.dumps(row | {name: of(item) for name, of in columns.items()}))
        path.write_text("\n".join(lines), encoding="utf-8")
        return path


def plant(models, items, dimensions=1, seed=0):
    rng = np.random.default_rng(seed)
    abilities = rng.standard_normal((models, dimensions))
    abilities -= abilities.mean(axis=0)
    abilities = np.linalg.qr(abilities)[0] * np.sqrt(models)
    slopes = np.zeros((items, dimensions))
    slopes[np.arange(items), np.arange(items) % dimensions] = rng.lognormal(0.3, 0.3, items)
    intercepts = rng.standard_normal(items)
    chances = expit(slopes @ abilities.T + intercepts[:, None])
    return Planted((rng.random(chances.shape) < chances) * 1.0, abilities, slopes, intercepts)

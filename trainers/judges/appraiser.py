"""Fits the models that read only the features."""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

from gateway_plugin.judging.appraisal import FORMAT_1_FEATURES, Appraiser, Line, as_columns
from gateway_plugin.judging.forest import Forest
from gateway_plugin.judging.views import TASKS
from gateway_plugin.numeric.arrays import Bools, Floats
from trainers.judges.samples import Sample

_FEWEST_ROWS = 30
_RIDGE = 30.0
_FOCUS = 2.5


def fit_appraiser(sample: Sample, seed: int) -> Appraiser:
    # New features go last, so that a release which reads by position cannot mistake a column.
    names = list(dict.fromkeys([*FORMAT_1_FEATURES.split(), *sample.features[0]]))
    features, forests, lines = as_columns(sample.features, names), {}, {}
    for task in TASKS:
        chosen = _rows_for(sample, task)
        weights = sample.weights[chosen]
        data = features[chosen], sample.targets(chosen), weights / weights.max()
        forests[task] = fit_forest(*data, trees=80, leaves=160, seed=seed)
        lines[task] = _fit_line(*data)
    honesty = fit_forest(features, sample.honest * 1.0, sample.honesty_weights, 40, 900, seed)
    return Appraiser(names, forests, lines, honesty)


def _rows_for(sample: Sample, task: str) -> Bools:
    own = sample.graded & sample.of_task(task)
    chosen = own if own.sum() >= _FEWEST_ROWS else sample.graded
    # Reframing a long answer makes a near copy of it, and teaches nothing about quality.
    return chosen & sample.plain if task in ("summary", "math", "open") else chosen


def fit_forest(
    features: Floats, targets: Floats, weights: Floats, trees: int, leaves: int, seed: int
) -> Forest:
    fitted = ExtraTreesRegressor(
        trees,
        max_features=0.25,
        max_leaf_nodes=leaves,
        max_depth=24,
        min_weight_fraction_leaf=min(0.2, 3 / weights.sum()),
        random_state=seed,
    ).fit(features, targets, sample_weight=weights)
    roots, feature, value, children, start = [], [], [], [], 0
    for tree in (estimator.tree_ for estimator in fitted.estimators_):
        leaf, own = tree.children_left < 0, np.arange(tree.node_count)[:, None]
        below = np.stack([tree.children_left, tree.children_right], 1)
        roots.append(start)
        feature.append(np.where(leaf, 0, tree.feature))
        value.append(np.where(leaf, tree.value[:, 0, 0], tree.threshold))
        children.append(start + np.where(leaf[:, None], own, below))
        start += tree.node_count
    return Forest(
        np.array(roots, np.int32),
        np.concatenate(feature).astype(np.uint8),
        np.concatenate(value).astype(np.float32),
        np.concatenate(children).astype(np.int32),
    )


def _fit_line(features: Floats, targets: Floats, weights: Floats) -> Line:
    """Ridge, with a penalty that is lightest on the features that tell most on their own."""
    least, most = np.quantile(features, [0.005, 0.995], axis=0)
    held = features.clip(least, most)
    centred = held - np.average(held, axis=0, weights=weights)
    deviation = np.sqrt(np.average(centred**2, axis=0, weights=weights)) + 0.01
    telling = np.abs((weights * targets) @ centred) / deviation
    scale = (telling / (telling.max() + 1e-9)) ** _FOCUS / deviation
    ridge = Ridge(_RIDGE).fit(held * scale, targets, sample_weight=weights)
    return Line(least.copy(), most.copy(), ridge.coef_ * scale, np.array([ridge.intercept_]))

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit

from tests.support.planted import plant
from trainers.mirt.fitting import fit_mirt
from trainers.mirt.parameters import probabilities_at
from trainers.mirt.placement import place_models
from trainers.mirt.rotation import rotated
from trainers.mirt.variational import fit_variational


def with_gaps(scores, share):
    return np.where(np.random.default_rng(1).random(scores.shape) < share, np.nan, scores)


def recovery(found, truth):
    """For each planted column, its correlation with the fitted one that is nearest."""
    size = truth.shape[1]
    return np.corrcoef(truth.T, found.T)[:size, size:].max(axis=1)


def test_a_short_test_matches_naive_marginal_maximum_likelihood():
    scores = with_gaps(plant(1500, 5).scores, 0.1)
    nodes, weights = np.polynomial.hermite_e.hermegauss(31)
    patterns, counts = np.unique(np.nan_to_num(scores.T, nan=-1), axis=0, return_counts=True)

    def loss(vector):
        probability = expit(np.outer(vector[:5], nodes) + vector[5:, None])
        answers = patterns[:, :, None]
        each = np.where(answers < 0, 1, np.where(answers == 1, probability, 1 - probability))
        return -counts @ np.log(each.prod(axis=1) @ weights)

    naive = minimize(loss, np.ones(10)).x
    step = 1e-3 * np.eye(10)
    curvature = [
        [loss(naive + a + b) - loss(naive + a) - loss(naive + b) + loss(naive) for a in step]
        for b in step
    ]
    errors = np.sqrt(np.diag(np.linalg.inv(np.array(curvature) / 1e-6)))

    items = fit_mirt(scores, 1).items
    assert items.mean.T.ravel() == pytest.approx(naive, abs=0.03)
    assert items.standard_error.T.ravel() == pytest.approx(errors, rel=0.15)


@pytest.mark.parametrize(
    ("models", "items", "dimensions", "least"),
    [(40, 2000, 2, 0.98), (60, 1500, 3, 0.98), (300, 120, 1, 0.96), (1000, 24, 2, 0.8)],
)
def test_planted_abilities_come_back_on_their_own_axes(models, items, dimensions, least):
    truth = plant(models, items, dimensions)
    fit = fit_mirt(with_gaps(truth.scores, 0.2), dimensions)
    assert recovery(fit.abilities.mean, truth.abilities).min() > least
    assert np.linalg.norm(fit.discrimination) == pytest.approx(
        np.linalg.norm(truth.slopes), rel=0.1
    )
    assert fit.abilities.mean.mean(axis=0) == pytest.approx(0, abs=0.03)
    assert fit.abilities.second_moment.mean(axis=0) == pytest.approx(np.eye(dimensions), abs=0.03)
    assert (np.median(fit.discrimination, axis=0) > 0).all()


@pytest.mark.parametrize(("models", "items"), [(80, 400), (900, 40)])
def test_intervals_cover_the_truth(models, items):
    truth = plant(models, items)
    fit = fit_mirt(truth.scores, 1)
    sign = np.sign(recovery(fit.abilities.mean, truth.abilities))
    planted_items = np.column_stack([sign * truth.slopes, truth.intercepts])
    for found, planted in (fit.abilities, sign * truth.abilities), (fit.items, planted_items):
        assert 0.88 < np.mean(np.abs(found.mean - planted) < 1.96 * found.standard_error) <= 0.99


def test_rotation_changes_no_prediction():
    fit = fit_variational(plant(50, 300, 3).scores, 3, np.random.default_rng(0))
    turned = rotated(fit)
    assert not np.allclose(turned.discrimination, fit.discrimination, atol=0.1)
    before, after = (probabilities_at(one.items.mean, one.abilities.mean) for one in (fit, turned))
    assert after == pytest.approx(before, abs=1e-9)
    assert turned.probabilities() == pytest.approx(fit.probabilities(), abs=1e-5)


def test_seeds_agree():
    scores = plant(40, 600, 2).scores
    first, second = (fit_mirt(scores, 2, seed).abilities.mean for seed in (1, 2))
    assert first == pytest.approx(second, abs=0.05)


def test_a_perfect_model_does_not_set_the_scale():
    scores = plant(30, 800).scores
    alone = fit_mirt(scores, 1).abilities.mean[:, 0]
    beside = fit_mirt(np.insert(scores, 3, 1.0, axis=1), 1).abilities.mean[:, 0]
    assert np.delete(beside, 3) == pytest.approx(alone, abs=1e-6)
    assert beside[3] > alone.max() + 1


def test_placement_finds_the_posterior_mode():
    truth = plant(5, 12)
    items = np.column_stack([truth.slopes, truth.intercepts])
    answers = with_gaps(np.arange(12.0)[:, None] % 2, 0.3)
    grid = np.linspace(-4, 4, 8001)
    probability = expit(truth.slopes * grid + truth.intercepts[:, None])
    density = np.nansum(
        answers * np.log(probability) + (1 - answers) * np.log1p(-probability), axis=0
    )
    mode = grid[np.argmax(density - grid**2 / 2)]
    assert place_models(items, answers).mean[0, 0] == pytest.approx(mode, abs=2e-3)


@pytest.mark.filterwarnings("error")
@given(st.integers(1, 70), st.integers(2, 130), st.integers(1, 3), st.integers(0, 999))
def test_any_matrix_gives_finite_estimates(items, models, dimensions, seed):
    rng = np.random.default_rng(seed)
    scores = rng.choice([0, 1, 0.5, np.nan], (items, models), p=rng.dirichlet([0.3] * 4))
    fit = fit_mirt(scores, min(dimensions, items, models - 1))
    for side in fit.items, fit.abilities:
        assert np.isfinite(side.mean).all()
        assert np.isfinite(side.standard_error).all()

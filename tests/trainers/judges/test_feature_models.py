import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from trainers.judges import feature_models


def test_the_flat_forest_predicts_what_scikit_learn_does(monkeypatch):
    fitted = []

    def keep(*arguments, **options):
        fitted.append(ExtraTreesRegressor(*arguments, **options))
        return fitted[0]

    monkeypatch.setattr(feature_models, "ExtraTreesRegressor", keep)
    features = np.random.default_rng(0).normal(size=(400, 8))
    targets = features[:, 0] * features[:, 3]
    forest = feature_models.fit_forest(features[:300], targets[:300], np.ones(300), 10, 40, seed=0)
    np.testing.assert_allclose(
        forest.predict(features[300:]), fitted[0].predict(features[300:]), atol=1e-6
    )

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from doorward.errors import DoorwardError
from doorward.vision import lda


def classes(samples, features):
    random = np.random.default_rng(0)
    mixing = random.normal(size=(features, features))
    return random.normal(0.3, 1, (2 * samples, features)) @ mixing, random.normal(0, 1, (samples, features)) @ mixing


@pytest.mark.parametrize("shrinkage", [0, 0.3, 1])
@pytest.mark.parametrize(("samples", "features"), [(50, 8), (12, 60)])
def test_the_weights_are_fishers_in_the_principal_space(samples, features, shrinkage):
    real, attack = classes(samples, features)
    both = np.concatenate([real, attack])
    _, singular, axes = np.linalg.svd(both - both.mean(axis=0), full_matrices=False)
    axes = axes[: np.argmax(np.cumsum(singular**2) >= 0.9 * np.sum(singular**2)) + 1]
    within = sum(np.cov(axes @ part.T) * (len(part) - 1) for part in (real, attack))
    within = (1 - shrinkage) * within + shrinkage * np.trace(within) / len(axes) * np.eye(len(axes))
    expected = np.linalg.solve(within, axes @ (real.mean(axis=0) - attack.mean(axis=0))) @ axes

    linear = lda.train(real, attack, 0.9, shrinkage)
    assert_allclose(linear.weights, expected / np.linalg.norm(expected), atol=1e-10)
    assert linear.score(both).mean() == pytest.approx(0, abs=1e-10)


def test_one_sample_of_each_class_is_enough():
    real, attack = [[1.0, 2, 0]], [[0.0, 2, 1]]
    assert_allclose(lda.train(real, attack).score(real + attack), [0.5**0.5, -(0.5**0.5)])


@pytest.mark.parametrize(
    ("real", "attack", "message"),
    [
        ([], [[1, 2]], "bona fide features are empty"),
        ([[1, 2]], [[np.nan, 2]], "attack"),
        ([[1, 2]], [[1, 2]], "same mean"),
    ],
)
def test_what_cannot_be_learnt_is_named(real, attack, message):
    with pytest.raises(DoorwardError, match=message):
        lda.train(real, attack)


def test_the_door_does_not_pay_for_scipy_or_scikit_learn():
    modules = "doorward.vision.lda, doorward.vision.lbp, doorward.vision.eyenorm, doorward.policy.rates"
    code = f"import sys, {modules}; sys.exit(bool({{'scipy', 'sklearn'}} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

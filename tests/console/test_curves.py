import numpy as np

from doorward.console.curves import DET_POINTS, curves
from doorward.policy import rates
from doorward.policy.calibration import AttackScores, CheckScores


def test_many_scores_become_small_charts_that_stay_true():
    rng = np.random.default_rng(0)
    genuine, impostors = rng.normal(0.6, 0.1, 5000), rng.normal(0.1, 0.1, 50_000)
    drawn = curves(CheckScores(genuine=genuine, attacks={"impostor": AttackScores(derived=False, scores=impostors)}))

    assert [sum(histogram.counts) for histogram in drawn.histograms] == [5000, 50_000]
    assert drawn.low <= impostors.min() < drawn.low + 0.1
    assert 100 < len(drawn.det) <= DET_POINTS
    for threshold, far, frr in drawn.det[::10]:
        assert (far, frr) == (rates.far(impostors, threshold), rates.frr(genuine, threshold))
    assert any(0 < far < 0.001 for _, far, _ in drawn.det)


def test_a_point_holds_up_to_its_threshold():
    drawn = curves(CheckScores(genuine=(0.8, 0.9), attacks={"mask": AttackScores(derived=True, scores=(0.1,))}))
    assert drawn.det == [(0.1, 1, 0), (0.8, 0, 0), (0.9, 0, 0.5)]


def test_scores_of_one_class_have_no_curve():
    drawn = curves(CheckScores(genuine=(1.0000001,)))
    assert (drawn.high, drawn.det, drawn.histograms[0].counts[-1]) == (1, [], 1)
    assert curves(CheckScores()).histograms == []

"""The door's texture features, on a simulated face."""

import numpy as np

from doorward.sensor import simulated
from doorward.vision import eyenorm, lbp, texture

MARKS = np.array([[301.3, 203.1], [339.2, 205.4]], np.float32)


def test_the_grey_histograms_are_the_papers_but_for_rounding():
    frame = simulated.frame(simulated.portrait())
    grey = eyenorm.grey(frame.bgr)
    ours = texture.histograms(texture.patch(grey, frame.depth_mm, MARKS))[0]
    papers = lbp.histogram(np.rint(eyenorm.normalise(grey, MARKS)).astype(np.uint8))
    assert np.abs(ours - papers).sum() / 9 < 0.03


def test_detail_changes_less_with_the_light_than_the_papers_histograms():
    frame = simulated.frame(simulated.portrait())
    grey = eyenorm.grey(frame.bgr)
    dim = (grey / 2 + np.random.default_rng(0).normal(0, 1.5, grey.shape)).clip(0, 255).astype(np.uint8)
    bright, dark = (texture.histograms(texture.patch(image, frame.depth_mm, MARKS)) for image in (grey, dim))
    papers, detail, depth = np.abs(bright - dark).sum(axis=1)
    assert depth == 0 and detail < papers

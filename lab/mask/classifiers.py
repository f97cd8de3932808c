"""The paper's three classifiers. Higher is more genuine.

Each is built once from the features of all videos, and works out then what the splits share. It is called with the
numbers of a split's training videos, real ones first, and scores every video.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.spatial.distance import pdist, squareform

from doorward.vision import lda
from doorward.vision.lda import Floats

Numbers = NDArray[np.intp]


class Classifier(Protocol):
    def __call__(self, real: Numbers, attack: Numbers) -> Floats: ...


def chi_square(features: Floats) -> Classifier:
    """Minus the chi-square distance to the mean of the real training videos."""

    def scores(real: Numbers, attack: Numbers) -> Floats:
        model = features[real].mean(axis=0)
        terms = features - model
        terms *= terms
        terms /= features + np.maximum(model, np.finfo(float).tiny)  # a bin that is empty in both adds 0
        return np.asarray(-terms.sum(axis=1))

    return scores


def pca_lda(features: Floats) -> Classifier:
    """`lda.train`, worked on the videos' inner products where there are fewer videos than features."""
    centred = features - features.mean(axis=0)
    products = centred @ centred.T

    def scores(real: Numbers, attack: Numbers) -> Floats:
        training = np.concatenate([real, attack])
        if len(training) > features.shape[1]:
            return lda.train(features[real], features[attack]).score(features)
        rows = products.take(training, axis=0)
        gram = rows.take(training, axis=1)
        shares = np.full(len(training), 1 / len(training))
        means = shares @ gram
        gram -= means
        gram -= (means - shares @ means)[:, None]
        mix = _lda_mix(gram, np.arange(len(training)) < len(real))
        mix -= shares @ mix
        return np.asarray(mix @ rows - mix @ means)

    return scores


def rbf_svm(features: Floats) -> Classifier:
    """libsvm's defaults, as the authors left them: C is 1, and gamma is one over the number of features in use."""
    from sklearn import config_context
    from sklearn.svm import SVC

    distances = squareform(pdist(features, "sqeuclidean"))
    used = features.shape[1] - (features[:, ::-1] != 0).argmax(axis=1)

    def scores(real: Numbers, attack: Numbers) -> Floats:
        training = np.concatenate([real, attack])
        kernel = np.exp(distances[training] / -used[training].max())
        # The solver stops within a tolerance that these scores barely span, so the order of the classes matters.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            machine = SVC(kernel="precomputed").fit(kernel[:, training], np.arange(len(training)) >= len(real))
        return np.asarray(-(machine.dual_coef_[0] @ kernel[machine.support_] + machine.intercept_[0]))

    return scores


def _lda_mix(gram: Floats, is_real: NDArray[np.bool_]) -> Floats:
    """The LDA's weights as a mix of the centred training vectors, from their inner products.

    The work is done in the basis where `gram` is tridiagonal. Only one vector then has to be turned into that basis
    and one out of it, where `eigh` would turn every eigenvector.
    """
    reflectors, diagonal, beside, scales, _ = lapack.dsytrd(gram.T, lower=True, lwork=8 * len(gram), overwrite_a=True)
    reflectors = np.asfortranarray(reflectors[1:, :-1])

    def turned(vector: Floats, way: str) -> Floats:
        vector[1:] = lapack.dormqr("L", way, reflectors, scales, vector[1:, None], lwork=1)[0][:, 0]
        return vector

    values, vectors, failed = lapack.dstevd(diagonal, beside)
    if failed:
        raise np.linalg.LinAlgError("the eigenvalues did not converge")
    scatter, mixes = lda.leading(values, vectors)
    lengths = np.sqrt(scatter)
    direction = lda.fisher(scatter, turned(lda.contrast(is_real), "T") @ mixes * lengths, is_real)
    return turned(mixes @ (direction / lengths), "N")


CLASSIFIERS: dict[str, Callable[[Floats], Classifier]] = {"chi2": chi_square, "lda": pca_lda, "svm": rbf_svm}

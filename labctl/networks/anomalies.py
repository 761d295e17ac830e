"""Finds abnormal images among OAM spectra, without their labels."""

import warnings
from dataclasses import dataclass

import numpy as np

from labctl.arrays import Array
from labctl.optics.modes import spectrum_distance

FEWEST, MOST = 12, 5000
ABNORMAL = -1
_NEIGHBOURS = 15
_FLOOR = 0.003
"""An abnormal image shows in the weak orders, so logarithms are compared, down to this share."""


@dataclass(frozen=True)
class Clusters:
    components: Array
    """The first two principal components of each spectrum's logarithm."""
    classes: Array
    """For each spectrum the index of a normal class, or `ABNORMAL`."""


def find_anomalies(spectra: Array, targets: Array) -> Clusters:
    """Spectral clustering into one cluster for each normal class, and one more.

    Each row of `targets` is the spectrum that a normal class was trained to give. It claims the
    cluster nearest to it, and the one that is left over is abnormal.
    """
    from scipy.optimize import linear_sum_assignment
    from sklearn.cluster import SpectralClustering
    from sklearn.decomposition import PCA

    shares = spectra / spectra.sum(1, keepdims=True)
    components = PCA(2, svd_solver="full").fit_transform(np.log(shares + _FLOOR))
    clustering = SpectralClustering(
        len(targets) + 1,
        affinity="nearest_neighbors",
        n_neighbors=min(_NEIGHBOURS, len(shares) // 3),
        random_state=0,
    )
    with warnings.catch_warnings():
        # Clusters that do not touch are what is hoped for.
        warnings.filterwarnings("ignore", "Graph is not fully connected")
        found = clustering.fit_predict(components)
    names = np.unique(found)
    centres = np.array([shares[found == name].mean(0) for name in names])
    classes = np.full(len(spectra), ABNORMAL)
    distances = spectrum_distance(targets[:, None], centres)
    for normal, cluster in zip(*linear_sum_assignment(distances), strict=True):
        classes[found == names[cluster]] = normal
    return Clusters(components, classes)

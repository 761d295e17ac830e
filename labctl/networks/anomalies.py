"""Finds abnormal images among OAM spectra, without their labels."""

import warnings
from dataclasses import dataclass

import numpy as np

from labctl.arrays import Array

FEWEST, MOST = 12, 5000
ABNORMAL = -1
_FLOOR = 0.05
"""Squared distances from a target well below this count alike, so a normal class stays together."""
_SHARPNESS = 15
"""Affinity falls by this power of e over the rms spread of the components."""


@dataclass(frozen=True)
class Clusters:
    components: Array
    """The first two principal components of each spectrum's distances from the targets."""
    classes: Array
    """For each spectrum the index of a normal class, or `ABNORMAL`."""


def find_anomalies(spectra: Array, targets: Array) -> Clusters:
    """Spectral clustering into one cluster for each normal class, and one more.

    Each row of `targets` is the spectrum that a normal class was trained to give. Abnormal spectra
    lie on all sides of those, and would form no cluster. So each spectrum is described by its
    distances from the targets. A target claims the cluster nearest to it, and the last is abnormal.
    """
    from scipy.optimize import linear_sum_assignment
    from sklearn.cluster import SpectralClustering
    from sklearn.decomposition import PCA

    # Amplitudes weigh a little light in a wrong order more than shares would.
    amplitudes = np.sqrt(spectra / spectra.sum(1, keepdims=True))
    distances = np.log(np.square(amplitudes[:, None] - np.sqrt(targets)).sum(2) + _FLOOR)
    components = PCA(len(targets), svd_solver="full").fit_transform(distances)
    gamma = _SHARPNESS / max(components.var(0).sum(), 1e-12)
    clustering = SpectralClustering(len(targets) + 1, gamma=gamma, random_state=0)
    with warnings.catch_warnings():
        # Clusters that do not touch are what is hoped for.
        warnings.filterwarnings("ignore", "Graph is not fully connected")
        found = clustering.fit_predict(components)
    names = np.unique(found)
    centres = np.array([distances[found == name].mean(0) for name in names])
    classes = np.full(len(spectra), ABNORMAL)
    for normal, cluster in zip(*linear_sum_assignment(centres.T), strict=True):
        classes[found == names[cluster]] = normal
    return Clusters(components[:, :2], classes)

"""Comparison of a map or a voxel with the predicted map of every training term."""

import numpy as np

from voxelbridge.literature.metrics import normalise_maps
from voxelbridge.literature.models.text2map.components import MapPCA


class TermIndex:
    """A fitted Text2Map's predictions for its terms, as from `Text2Map.build_term_index`.

    Terms are compared through their component scores, so no term's map is ever computed.

    Attributes
    ----------
    keys : ndarray of shape (terms,)
        The `hash_texts` key of each term.
    """

    def __init__(
        self, keys: np.ndarray, pca: MapPCA, scores: np.ndarray, replicates: np.ndarray
    ) -> None:
        self.keys, self._pca, self._scores = keys, pca, scores
        self._error_scales = np.sqrt((replicates**2).mean(axis=1))
        self._unit_mean_map = normalise_maps(pca.mean_map[None])[0]
        centred = pca.components - pca.components.mean(axis=1)[:, None]
        self._residuals = centred - np.outer(centred @ self._unit_mean_map, self._unit_mean_map)
        self._norms = np.sqrt((scores @ (self._residuals @ self._residuals.T) * scores).sum(1))

    def residualise_maps(self, maps: np.ndarray) -> np.ndarray:
        """Centre (maps, voxels), project out the mean map, and scale each row to unit norm."""
        return normalise_maps(maps, self._unit_mean_map)

    def correlate_residual(self, residual: np.ndarray) -> np.ndarray:
        """Return the (terms,) correlations with one (voxels,) row of `residualise_maps`."""
        return self._scores @ (self._residuals @ residual) / self._norms

    def compute_z(self, voxel_index: int) -> np.ndarray:
        """Return the (terms,) z values at one voxel."""
        errors = self._error_scales * self._pca.voxel_std[voxel_index]
        return self._scores @ self._pca.components[:, voxel_index] / errors

"""Principal component analysis of maps, with smoothed and partly symmetrised components."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, ndimage

from voxelbridge.literature.grid import VOXEL_MM, brain_mask, get_mirror_voxels, unmask
from voxelbridge.literature.models.training_data import Maps

OVERSAMPLE_COUNT = 32  # a randomised SVD estimates its last directions poorly
POWER_ITERATIONS = 2
MAX_FITTED_MAPS = 12_000  # held in memory at once; any others are only projected
FLOOR = 0.1  # relative offset of the mean map and the variance, which keeps every voxel above zero


@dataclass(frozen=True)
class MapPCA:
    """A basis in which a map is `mean_map` plus its component scores times `components`."""

    mean_map: np.ndarray  # (voxels,)
    components: np.ndarray  # (components, voxels)
    voxel_std: np.ndarray  # (voxels,) the standard deviation of one study's map

    @classmethod
    def fit(
        cls, maps: Maps, component_count: int, smoothing_mm: float, asymmetry: float, seed: int
    ) -> tuple[Self, np.ndarray]:
        """Return the PCA of (studies, voxels) `maps`, and their (studies, components) scores."""
        rows = np.arange(0, len(maps), -(-len(maps) // MAX_FITTED_MAPS))
        sample = maps if isinstance(maps, np.ndarray) and len(rows) == len(maps) else maps[rows]
        scale = np.mean([row.std() for row in sample])
        if not scale:
            raise ValueError("Every training map in `maps` is blank: no peak lies in the brain.")
        weights = _compute_weights(sample, scale)
        mean = (weights.T @ sample)[0] / len(sample)
        scores, components = _compute_randomised_svd(sample, weights, mean, component_count, seed)
        if len(sample) < len(maps):
            batches = (maps[i] for i in np.array_split(np.arange(len(maps)), len(maps) // 512 + 1))
            scores = np.vstack([_compute_weights(b, scale) * (b @ components.T) for b in batches])
            scores -= scores.mean(axis=0)
        mean_map = _smooth_maps(mean[None], smoothing_mm)[0] + FLOOR * mean.std()
        # The two hemispheres mostly agree, and neighbouring voxels do relative to the mean map.
        symmetric = (components + components[:, get_mirror_voxels()]) / 2
        relative = (symmetric + asymmetry * (components - symmetric)) / mean_map
        components = _smooth_maps(relative, smoothing_mm) * mean_map
        # The variance of the whole maps, not of their projections: components are uncertain too.
        squares = sum(np.square(weight * row) for weight, row in zip(weights, sample, strict=True))
        variance = _smooth_maps((squares / len(sample) - mean**2).clip(0)[None], smoothing_mm)[0]
        voxel_std = np.sqrt(variance + FLOOR * variance.mean() + 1e-12)
        return cls(mean_map, components, voxel_std), scores

    def inverse_transform(self, component_scores: np.ndarray) -> np.ndarray:
        """Convert (maps, components) scores to (maps, voxels) maps.

        Below the mean map, values decay exponentially to zero, since a density is not negative.
        """
        change = component_scores @ self.components / self.mean_map
        return self.mean_map * (np.exp(change.clip(-30, 0)) + change.clip(min=0))


def _compute_weights(maps: np.ndarray, target_std: np.floating) -> np.ndarray:
    """Return (maps, 1) factors that give every map `target_std`: a correlation ignores scale."""
    stds = np.array([row.std() for row in maps])
    return (target_std / np.where(stds > 0, stds, np.inf))[:, None]


def _compute_randomised_svd(
    maps: np.ndarray, weights: np.ndarray, mean: np.ndarray, component_count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores and components of `weights * maps - mean`, without allocating it."""
    width = min(component_count + OVERSAMPLE_COUNT, len(maps))
    sketch = np.random.default_rng(seed).standard_normal((len(maps), width), dtype=np.float32)
    for _ in range(POWER_ITERATIONS + 1):
        row_space = (weights * sketch).T @ maps - np.outer(sketch.sum(axis=0), mean)
        basis = linalg.qr(row_space.T, mode="economic")[0]
        sketch = weights * (maps @ basis) - mean @ basis
    rotation = linalg.svd(sketch, full_matrices=False)[2][:component_count]
    return sketch @ rotation.T, rotation @ basis.T


def _smooth_maps(maps: np.ndarray, sigma_mm: float) -> np.ndarray:
    """Smooth (maps, voxels), and divide by the smoothed mask so that the edge is not attenuated."""
    volumes = unmask(np.vstack([np.ones_like(maps[0]), maps], dtype=np.float32))
    smooth = ndimage.gaussian_filter(volumes, sigma_mm / VOXEL_MM, axes=(1, 2, 3))[:, brain_mask()]
    return np.ascontiguousarray(smooth[1:] / smooth[0])

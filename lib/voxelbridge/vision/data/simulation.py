"""A simulated participant: voxels with known tuning, against which methods can be validated."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage import color, transform
from sklearn.utils import gen_batches

from voxelbridge.core.settings import get_option
from voxelbridge.vision import stimuli
from voxelbridge.vision.arrays import validate_images
from voxelbridge.vision.data.recording import TRIALS_PER_BLOCK, Recording

RETINA_SIDE = 20  # images are resized to this side
ORIENTATION_COUNT, NOISE_RANK = 4, 12
STIMULUS_GENERATORS: dict[str, Callable[..., np.ndarray]] = {
    "pattern": stimuli.block_patterns,
    "digit": stimuli.handwritten_digits,
    "scene": stimuli.colour_scenes,
}


class AreaTuning(NamedTuple):
    """The tuning of one simulated visual area."""

    fraction: float  # of the participant's voxels
    field_size: float  # receptive-field sigma at the centre of gaze, in half image widths
    light: float  # how strongly each kind of feature drives the area's voxels
    edges: float
    colour: float
    objects: float


AREAS = {
    "V1": AreaTuning(0.32, 0.08, light=1.0, edges=0.4, colour=0.0, objects=0.0),
    "V2": AreaTuning(0.20, 0.12, light=0.8, edges=0.6, colour=0.1, objects=0.0),
    "V3": AreaTuning(0.15, 0.18, light=0.6, edges=0.6, colour=0.2, objects=0.0),
    "V4": AreaTuning(0.12, 0.28, light=0.2, edges=0.2, colour=1.5, objects=0.0),
    "LOC": AreaTuning(0.09, 0.55, light=0.0, edges=0.0, colour=0.3, objects=1.0),
    "FFA": AreaTuning(0.06, 0.60, light=0.0, edges=0.0, colour=0.3, objects=1.0),
    "PPA": AreaTuning(0.06, 0.75, light=0.0, edges=0.0, colour=0.3, objects=1.0),
}


class SimulatedParticipant:
    """A participant with known receptive fields, who responds to any image.

    Parameters
    ----------
    voxels : int, default 800
        The voxel count, which is divided among the areas.
    noise : float, default 1.0
        Scales the noise's standard deviation.
    seed : int, default 0
        Seeds the tuning and the noise.

    Attributes
    ----------
    voxels : DataFrame
        The ground truth: each voxel's area, x, y, size and gain. x runs from −1 at the image's
        left edge to 1 at its right, and y from −1 at the bottom to 1 at the top.
    noise : float
        The noise scale.
    """

    def __init__(self, voxels: int = 800, noise: float = 1.0, seed: int = 0) -> None:
        self.noise = noise
        self._rng = rng = np.random.default_rng(seed)
        bounds = np.cumsum([area.fraction for area in AREAS.values()])
        names = np.array(list(AREAS))[np.searchsorted(bounds, (np.arange(voxels) + 0.5) / voxels)]
        tuning = pd.DataFrame([AREAS[name] for name in names])
        # Cortical magnification: eccentricity grows exponentially along the cortex.
        eccentricity = 0.4 * np.expm1(rng.uniform(0.1, 1.4, voxels))
        angle = rng.uniform(0, 2 * np.pi, voxels)
        x, y = eccentricity * np.cos(angle), eccentricity * np.sin(angle)
        size, gain = tuning["field_size"] * (1 + eccentricity), rng.gamma(1.5, 1 / 1.5, voxels)
        self.voxels = pd.DataFrame({"area": names, "x": x, "y": y, "size": size, "gain": gain})
        hue = rng.uniform(0, 2 * np.pi, voxels)
        edges = tuning[["edges"]].to_numpy() * rng.dirichlet(np.ones(ORIENTATION_COUNT), voxels)
        colour = tuning[["colour"]].to_numpy() * np.column_stack([np.cos(hue), np.sin(hue)])
        objects = tuning[["objects"]].to_numpy() * rng.normal(size=(voxels, 2))
        # (voxels, features), in the order of `_compute_features`
        self._preferences = np.column_stack([tuning["light"], edges, colour, objects])
        self._shared_noise = rng.normal(size=(NOISE_RANK, voxels)) / np.sqrt(NOISE_RANK)
        self._baseline = rng.normal(0, 0.3, voxels)

    def receptive_fields(self) -> np.ndarray:
        """Compute each voxel's Gaussian receptive field.

        Returns
        -------
        ndarray of shape (voxels, 20, 20)
            The weight of each pixel.
        """
        axis = (np.arange(RETINA_SIDE) + 0.5) / RETINA_SIDE * 2 - 1
        x, y, size = (self.voxels[name].to_numpy()[:, None, None] for name in ("x", "y", "size"))
        gaussians = np.exp(-((axis - x) ** 2 + (-axis[:, None] - y) ** 2) / (2 * size**2))
        return gaussians / (2 * np.pi * (size * RETINA_SIDE / 2) ** 2)

    def view(self, images: ArrayLike) -> np.ndarray:
        """Simulate one response to each image, with new noise at every call.

        Parameters
        ----------
        images : array-like of shape (trials, height, width[, 3])
            In 0..1.

        Returns
        -------
        ndarray of shape (trials, voxels)
            The responses.
        """
        features = _compute_features(validate_images(images))  # (trials, features, pixels)
        fields = self.receptive_fields().reshape(len(self.voxels), -1)
        weights = enumerate(self._preferences.T)
        drive = sum((features[:, index] @ fields.T) * weight for index, weight in weights)
        independent = self._rng.normal(size=(len(features), len(fields)))
        shared = self._rng.normal(size=(len(features), NOISE_RANK)) @ self._shared_noise
        noise = 0.4 * self.noise * (0.8 * independent + 0.6 * shared)
        return self._baseline + self.voxels["gain"].to_numpy() * drive + noise

    def record(self, images: ArrayLike, repetitions: int = 8, kind: str = "pattern") -> Recording:
        """Simulate an experiment, in shuffled blocks that show each image twice.

        Parameters
        ----------
        images : array-like of shape (stimuli, height, width[, 3])
            In 0..1.
        repetitions : int, default 8
            The number of trials of each image.
        kind : str, default "pattern"
            The type of stimulus, from which the stimuli and the recording are named.

        Returns
        -------
        Recording
            `stimuli` × `repetitions` trials.
        """
        images = validate_images(images)
        order = np.tile(np.arange(len(images)), repetitions)
        _, *later_blocks = gen_batches(len(order), TRIALS_PER_BLOCK * len(images))
        for block in later_blocks:  # the first block keeps the order of `images`
            self._rng.shuffle(order[block])
        return Recording(
            name=f"{kind}s",
            fmri=self.view(images[order]),
            images=images[order],
            stimuli=np.array([f"{kind} {index + 1}" for index in order]),
            kinds=np.full(len(order), kind),
            areas={name: np.flatnonzero(self.voxels["area"] == name) for name in AREAS},
            simulated=True,
        )


def simulate_recording(
    kind: str = "pattern", count: int = 10, repetitions: int = 8, seed: int = 0
) -> Recording:
    """Simulate a default participant who views generated images.

    Parameters
    ----------
    kind : {"pattern", "digit", "scene"}, default "pattern"
        The type of stimulus.
    count : int, default 10
        The number of distinct images.
    repetitions : int, default 8
        The number of trials of each image.
    seed : int, default 0
        Seeds the images and the participant.

    Returns
    -------
    Recording
        `count` × `repetitions` trials.
    """
    images = get_option("kind of stimulus", kind, STIMULUS_GENERATORS)(count, seed=seed)
    return SimulatedParticipant(seed=seed).record(images, repetitions, kind)


def _compute_features(images: np.ndarray) -> np.ndarray:
    """Compute lightness, four orientation energies, two colour opponents and two object maps."""
    images = np.array([transform.resize(image, (RETINA_SIDE,) * 2, order=1) for image in images])
    lab = color.rgb2lab(images if images.ndim == 4 else color.gray2rgb(images)) / 100
    light = lab[..., 0]
    dy, dx = np.gradient(light, axis=(1, 2))
    angles = np.arange(ORIENTATION_COUNT) * np.pi / ORIENTATION_COUNT
    edges = [4 * np.abs(np.cos(angle) * dx + np.sin(angle) * dy) for angle in angles]
    coarse = ndimage.gaussian_filter(light, (0, 2, 2))
    contrast = np.abs(coarse - coarse.mean(axis=(1, 2), keepdims=True))
    edge_density = ndimage.gaussian_filter(np.hypot(dy, dx), (0, 2, 2))
    features = [light, *edges, lab[..., 1], lab[..., 2], 2 * contrast, 4 * edge_density]
    return np.stack(features, axis=1).reshape(len(images), len(features), -1)

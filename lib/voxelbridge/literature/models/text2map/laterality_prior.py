"""Text2Map's one anatomical prior: each side of the body maps to the contralateral hemisphere.

No NeuroQuery training title or term says "left hand", except one title on handedness, so this
cannot be learnt from them. There "left" names a hemisphere, which biases "left hand" the wrong way.
"""

from functools import cache

import numpy as np
from scipy.special import expit

from voxelbridge.literature.grid import get_mirror_voxels, voxel_coordinates
from voxelbridge.literature.text.laterality import find_body_sides


def apply_laterality_prior(values: np.ndarray, text: str, tilt: float) -> np.ndarray:
    """Redistribute a (voxels,) map between the hemispheres, if `text` names a side of the body.

    Within that body part's region, the hemispheres' ratio becomes 1 + `tilt` to 1 - `tilt`.
    """
    for category, side in find_body_sides(text).items() if tilt else ():
        region = _build_region_weights()[category]
        direction = np.sign(region) * np.tanh(voxel_coordinates()[:, 0] / 4)
        symmetric = (values + values[get_mirror_voxels()]) / 2
        tilted = symmetric * (1 + (tilt if side == "left" else -tilt) * direction)
        values = values + np.abs(region) * (tilted - values)
    return values


@cache
def _build_region_weights() -> dict[str, np.ndarray]:
    """Build approximate soft (voxels,) masks: +1 where contralateral, -1 where ipsilateral."""
    _, y, z = voxel_coordinates().T
    sensorimotor = expit((y + 50) / 4) * expit((4 - y) / 4) * expit((z - 34) / 4)
    cerebellum = expit((-38 - y) / 3) * expit((-12 - z) / 3)
    occipital = expit((-62 - y) / 4) * expit((z + 22) / 3)
    return {"limb": sensorimotor - cerebellum, "field": occipital}

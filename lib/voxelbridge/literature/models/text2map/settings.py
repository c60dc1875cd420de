"""Text2Map's settings, and their values under each profile."""

from typing import Any

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from voxelbridge.core.settings import ValidatedSettings
from voxelbridge.literature.models.encoder import MPNET


class Text2MapSettings(ValidatedSettings):
    """Text2Map's hyperparameters. The defaults were chosen on NeuroQuery's validation studies."""

    encoder: str = MPNET
    dimensions: PositiveInt = 256  # of the projected embedding
    sharpness: float = Field(3.0, gt=0, le=20)  # of the exponential kernel on embeddings
    wording_weight: NonNegativeFloat = 0.3  # of the TF-IDF kernel
    penalty: float = Field(0.2, ge=0.01)
    teacher_penalty: float = Field(16.0, ge=0.01)  # of the regression that denoises the targets
    term_weight: NonNegativeFloat = 4.0  # of the terms' TF-IDF in the denoising kernel
    fewest_studies: PositiveInt = 10  # the minimum document frequency of a term
    components: PositiveInt = 240
    smoothing_mm: NonNegativeFloat = 2.4
    asymmetry: float = Field(0.7, ge=0, le=1)  # the share of a left-right difference that is kept
    gain: PositiveFloat = 1.2  # undoes some of the two regressions' shrinkage
    side_tilt: float = Field(0.5, ge=0, lt=1)  # see apply_laterality_prior; 0 disables it
    replicates: int = Field(80, ge=16)  # of the wild bootstrap
    least_closeness: float = Field(0.27, ge=-1, le=1)  # for a query to count as covered


SMOKE_SETTINGS = {"encoder": "toy", "components": 32}
PROFILES: dict[str, dict[str, Any]] = {"smoke": SMOKE_SETTINGS, "quick": {}, "paper": {}}

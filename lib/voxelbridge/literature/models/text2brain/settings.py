"""Text2Brain's settings, and their values under each profile."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from voxelbridge.core.settings import ValidatedSettings, get_option
from voxelbridge.literature.models.encoder import MINILM


class Text2BrainSettings(ValidatedSettings):
    """Text2Brain's hyperparameters. The defaults are the quick profile."""

    FORMAT_1_FIELDS = (
        *("encoder", "pooling", "fine_tune", "channels", "dropout", "epochs", "patience"),
        *("batch_size", "learning_rate", "encoder_learning_rate", "weight_decay", "warmup_share"),
    )

    encoder: str = MINILM
    pooling: Literal["mean", "pooler"] = "mean"
    fine_tune: bool = False
    channels: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (64, 32, 16, 8)
    dropout: float = Field(0.5, ge=0, lt=1)
    epochs: PositiveInt = 4
    patience: PositiveInt = 3  # early stopping: epochs without a lower validation loss
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 3e-3
    encoder_learning_rate: PositiveFloat = 1e-5
    weight_decay: NonNegativeFloat = 0.1
    warmup_share: float = Field(0.03, gt=0, lt=1)  # of all steps; the rate then decays to zero


PROFILES: dict[str, dict[str, Any]] = {
    "smoke": {"encoder": "toy", "channels": (8, 4, 2, 1), "epochs": 2, "learning_rate": 1e-2},
    "quick": {},
    "paper": {
        "encoder": "allenai/scibert_scivocab_uncased",
        "pooling": "pooler",
        "fine_tune": True,
        "dropout": 0.1,
        "weight_decay": 0.01,
        "epochs": 2000,
        "patience": 50,
        "batch_size": 32,
        "learning_rate": 3e-2,
    },
}


def text2brain_settings(profile: str, changes: Mapping[str, Any] | None) -> Text2BrainSettings:
    """Resolve Text2Brain's settings from a profile and overrides.

    Parameters
    ----------
    profile : {"smoke", "quick", "paper"}
        The base values.
    changes : mapping or None
        Overrides, by the name of a `Text2BrainSettings` field.

    Returns
    -------
    Text2BrainSettings
    """
    defaults = get_option("profile", profile, PROFILES)
    return Text2BrainSettings.from_mapping({**defaults, **(changes or {})})

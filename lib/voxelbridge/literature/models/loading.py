"""Loading the shipped text models and their recorded ablations."""

import pandas as pd

from voxelbridge.core.paths import DATA_DIRECTORY
from voxelbridge.core.settings import get_option
from voxelbridge.intervals import Interval
from voxelbridge.literature.models.text2brain.estimator import Text2Brain
from voxelbridge.literature.models.text2map.estimator import Text2Map

ABLATIONS_FILE = DATA_DIRECTORY / "text2map_ablations.csv"
TextModel = Text2Map | Text2Brain
MODELS: dict[str, type[TextModel]] = {"text2map": Text2Map, "text2brain": Text2Brain}


def load_model(name: str = "text2map", device: str = "auto") -> TextModel:
    """Load a shipped model, which was fitted to NeuroQuery's training studies.

    Parameters
    ----------
    name : {"text2map", "text2brain"}
        The best model, or the paper's network on frozen MiniLM.
    device : {"auto", "cpu", "cuda", "mps"}
        Where its networks run.

    Returns
    -------
    Text2Map or Text2Brain
    """
    return get_option("model", name, MODELS).load(DATA_DIRECTORY / f"{name}.safetensors", device)


def load_text2map_ablations() -> pd.DataFrame:
    """Load the recorded ablations of the shipped Text2Map.

    Returns
    -------
    DataFrame of shape (ablations, scores)
        Each cell is an `Interval`: the paired change in a validation score when one part of the
        model is changed.
    """
    # Stored format: the ablation, the score, then the estimate and its lower and upper bounds.
    table = pd.read_csv(ABLATIONS_FILE, index_col=[0, 1])
    cells = pd.Series([Interval(*row) for row in table.to_numpy().tolist()], table.index)
    return cells.unstack(sort=False)

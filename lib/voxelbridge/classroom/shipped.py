"""Decide whether a result that ships in data/ may be used in place of computing it."""

from typing import Any, NamedTuple

from voxelbridge import literature
from voxelbridge.classroom.parameters import Parameters
from voxelbridge.core.downloads import load_if_available
from voxelbridge.core.settings import PROFILES, get_option
from voxelbridge.literature.data.corpus import Corpus
from voxelbridge.vision.data.recording import Recording


class Provenance(NamedTuple):
    """The inputs that reproduce a shipped result.

    Attributes
    ----------
    data_names : tuple of str
        The built-in recordings or corpora that it was computed from.
    dependencies : tuple of str
        The lesson parameters, other than `profile`, that affect it. It was computed with their
        defaults.
    profiles : tuple of str
        The profiles whose settings give this result.
    is_input : bool
        Whether it is an experiment's input and not its result, so that `recompute` keeps it.
    """

    data_names: tuple[str, ...]
    dependencies: tuple[str, ...]
    profiles: tuple[str, ...] = ("quick",)
    is_input: bool = False


DECODER_INPUTS = ("seed", "subject", "area", "recipe", "settings")
CHAT_INPUTS = ("seed", "text_model", "chat_model", "endpoint", "search", "rounds", "neuroquery")
PROVENANCE = {
    "decoder": Provenance(("figures",), DECODER_INPUTS),
    "ablations": Provenance(("figures", "patterns"), DECODER_INPUTS),
    "text2brain": Provenance(("NeuroQuery",), ("seed", "settings")),
    "text2map": Provenance(("NeuroQuery",), ("seed", "settings"), ("quick", "paper")),
    # The file stores its language model and prompts, which are compared when it is loaded.
    # Lessons generate these texts with a fixed seed.
    "chataug": Provenance(("NeuroQuery",), (), PROFILES, is_input=True),
    "chat2brain": Provenance(("NeuroQuery",), (*CHAT_INPUTS, "train_studies", "test_studies")),
}
# A user's file can have the name of a built-in recording, so the parameter must match as well.
RECORDING_NAMES = {"figures": "figures", "simulated": "patterns", "auto": "patterns"}


def can_use_shipped(result: str, parameters: Parameters, data: Recording | Corpus) -> bool:
    """Return whether `parameters` and `data` are those that made `result`, without `recompute`."""
    provenance = get_option("shipped result", result, PROVENANCE)
    if isinstance(data, Corpus):
        is_built_in = data.is_neuroquery
    else:
        source = getattr(parameters, "recording", parameters.dataset)
        is_built_in = RECORDING_NAMES.get(source) == data.name
    changed = parameters.model_dump(exclude_defaults=True)
    return (
        is_built_in
        and data.name in provenance.data_names
        and parameters.profile in provenance.profiles
        and changed.keys().isdisjoint(provenance.dependencies)
        and (provenance.is_input or "recompute" not in changed)
    )


def load_training_terms(train: Corpus, profile: str) -> Any:
    """Load the abstracts' terms that the shipped Text2Map was fitted with, for refitting it.

    Return None for another corpus, under the smoke profile, or if the terms are unavailable.
    """
    if not train.is_neuroquery or profile == "smoke":
        return None
    return load_if_available(lambda: literature.load_terms(train.studies["id"]))

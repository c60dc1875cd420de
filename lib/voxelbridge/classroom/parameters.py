"""Each lesson's parameters: their names, types, defaults and allowed values.

The fields' names are keys of the results format, and with their order they name sweep directories.
"""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from voxelbridge.core.paths import get_cache_directory, is_enabled
from voxelbridge.core.settings import PROFILES, ValidatedSettings, build_choice_validator
from voxelbridge.literature.data.loading import check_corpus
from voxelbridge.literature.llm.client import check_endpoint
from voxelbridge.literature.models.text2brain.settings import text2brain_settings
from voxelbridge.vision.dual_vaegan.settings import RECIPES, dual_vaegan_settings

BUILT_IN_DATASETS = ("auto", "miyawaki-areas", "figures", "neuroquery", "simulated")
# Where a run executes, and on which built-in data, does not excuse a failed claim.
EXECUTION_PARAMETERS = {"device", "checkpoint_dir", "recompute", "ratings_dir", "max_requests"}


def _validate_recording(dataset: str) -> str:
    from voxelbridge.vision.data.loading import check_dataset

    return check_dataset(dataset)


def _validate_study_count(count: int) -> int:
    if count == 1:
        raise ValueError("Give two studies or more, or 0 for the profile's number.")
    return count


def _parse_json(value: Any) -> Any:
    """Parse a string, which is the only form in which a command line can pass a mapping."""
    return json.loads(value) if isinstance(value, str) else value


SettingOverrides = Annotated[dict[str, Any], BeforeValidator(_parse_json)]
StudyCount = Annotated[int, Field(ge=0), AfterValidator(_validate_study_count)]
RecordingName = Annotated[str, AfterValidator(_validate_recording)]
CorpusName = Annotated[str, AfterValidator(check_corpus)]
DeviceName = Literal["auto", "cpu", "cuda", "mps"]
TextModelName = Annotated[str, build_choice_validator("model", ("text2brain", "text2map"))]
SearchName = Annotated[str, build_choice_validator("search", ("keywords", "embeddings"))]
BaselineName = Annotated[str, build_choice_validator("baseline", ("recorded", "refit", "released"))]


class Parameters(ValidatedSettings):
    """The parameters of every lesson."""

    profile: Annotated[str, build_choice_validator("profile", PROFILES)] = "quick"
    dataset: str = "auto"
    seed: int = Field(0, ge=0, lt=2**30)

    @property
    def are_defaults(self) -> bool:
        """Whether the data is built in, and all but `EXECUTION_PARAMETERS` have their defaults."""
        changed = self.model_dump(exclude_defaults=True, exclude={"dataset", *EXECUTION_PARAMETERS})
        return self.dataset in BUILT_IN_DATASETS and not changed

    def resolve(self) -> Self:
        """Return a copy with the values that follow from other parameters and the environment.

        The smoke profile selects simulated data, and `recording` and `corpus` follow `dataset`.
        The paper profile puts checkpoints in the cache; VOXELBRIDGE_KEEP puts ratings there too.
        """
        values, is_persistent = self.model_dump(), is_enabled("VOXELBRIDGE_KEEP")
        if self.profile == "smoke" and self.dataset == "auto":
            values["dataset"] = "simulated"
        values |= {n: values["dataset"] for n in ("recording", "corpus") if values.get(n) == "auto"}
        if (is_persistent or self.profile == "paper") and values.get("checkpoint_dir", "") is None:
            values["checkpoint_dir"] = str(get_cache_directory() / "checkpoints")
        if is_persistent and values.get("ratings_dir") == "ratings":
            values["ratings_dir"] = str(get_cache_directory() / "ratings")
        return self.model_copy(update=values)


class VisionParameters(Parameters):
    """A recording and its participant."""

    dataset: RecordingName = "auto"
    subject: int = Field(1, ge=1)


class AreaParameters(VisionParameters):
    """Lessons 01 and 02, which use one visual area."""

    area: str = "VC"


class CorpusParameters(Parameters):
    """Lesson 07, and the base of the other text lessons."""

    dataset: CorpusName = "auto"


class TrainingParameters(Parameters):
    """The device and the checkpoint directory of a lesson that trains."""

    device: DeviceName = "auto"
    checkpoint_dir: str | None = None


class NetworkParameters(VisionParameters, TrainingParameters):
    """D-VAE/GAN's recipe and settings."""

    recipe: Annotated[str, build_choice_validator("recipe", ("auto", *RECIPES))] = "auto"
    settings: SettingOverrides = Field(default_factory=dict)

    @field_validator("settings")
    @classmethod
    def _validate_settings(cls, changes: dict[str, Any]) -> dict[str, Any]:
        dual_vaegan_settings(changes=changes)
        return changes


class DecoderParameters(NetworkParameters, AreaParameters):
    """Lesson 03."""


class StagedParameters(NetworkParameters):
    """Settings that keep the three-stage schedule."""

    @field_validator("settings")
    @classmethod
    def _validate_schedule(cls, changes: dict[str, Any]) -> dict[str, Any]:
        if changes.get("schedule", "staged") != "staged":
            raise ValueError("This lesson needs the three stages. Lesson 06 takes other schedules.")
        return changes


class StageByStageParameters(StagedParameters, AreaParameters):
    """Lesson 04."""

    @field_validator("settings")
    @classmethod
    def _validate_epochs(cls, changes: dict[str, Any]) -> dict[str, Any]:
        if 0 in dual_vaegan_settings(changes=changes).epochs:
            raise ValueError("This lesson plots each stage's losses, so each needs an epoch.")
        return changes


class AblationParameters(StagedParameters):
    """Lesson 05."""

    areas: str = "auto"
    voxels_per_area: int = Field(0, ge=0)


class EvaluationParameters(DecoderParameters):
    """Lesson 06."""

    recompute: bool = False
    ratings_dir: str = "ratings"


class Text2BrainParameters(CorpusParameters, TrainingParameters):
    """Lesson 08."""

    settings: SettingOverrides = Field(default_factory=dict)
    recompute: bool = False

    @field_validator("settings")
    @classmethod
    def _validate_settings(cls, changes: dict[str, Any]) -> dict[str, Any]:
        text2brain_settings("quick", changes)
        return changes


class ChatParameters(CorpusParameters, TrainingParameters):
    """The language model and the text model of lessons 09 to 11."""

    text_model: TextModelName = "text2brain"
    chat_model: str = Field("auto", min_length=1)
    endpoint: str | None = None
    max_requests: int = Field(1000, ge=0)
    test_studies: StudyCount = 0
    recompute: bool = False

    @field_validator("endpoint")
    @classmethod
    def _validate_endpoint(cls, endpoint: str | None, info: ValidationInfo) -> str | None:
        if endpoint and info.data.get("chat_model") == "auto":
            raise ValueError("Set chat_model too, to the name of a model at that endpoint.")
        return check_endpoint(endpoint) if endpoint else None


class AugmentationParameters(ChatParameters):
    """Lesson 09."""

    train_studies: StudyCount = 0


class RefinementParameters(ChatParameters):
    """Lesson 10."""

    search: SearchName = "keywords"
    rounds: int = Field(2, ge=1, le=6)


class MapEvaluationParameters(AugmentationParameters, RefinementParameters):
    """Lesson 11."""

    neuroquery: BaselineName = "recorded"


class TourParameters(Parameters):
    """Lessons 00 and 12, which take both a recording and a corpus."""

    recording: RecordingName = "auto"
    subject: int = Field(1, ge=1)
    area: str = "VC"
    corpus: CorpusName = "auto"
    question: str = Field("listening to music", min_length=1)
    device: DeviceName = "auto"

    @field_validator("dataset")
    @classmethod
    def _validate_dataset(cls, dataset: str) -> str:
        if dataset not in ("auto", "simulated"):
            raise ValueError("Use 'auto' or 'simulated', or set `recording` or `corpus`.")
        return dataset


LESSONS: dict[str, type[Parameters]] = {
    "00_start_here": TourParameters,
    "01_explore_fmri": AreaParameters,
    "02_linear_decoders": AreaParameters,
    "03_dual_encoder": DecoderParameters,
    "04_three_stage_training": StageByStageParameters,
    "05_visual_areas": AblationParameters,
    "06_evaluate_reconstructions": EvaluationParameters,
    "07_explore_literature": CorpusParameters,
    "08_text2brain": Text2BrainParameters,
    "09_chataug": AugmentationParameters,
    "10_text2semantics": RefinementParameters,
    "11_evaluate_maps": MapEvaluationParameters,
    "12_your_own_question": TourParameters,
}


def find_lesson(identifier: str) -> str:
    """Return the key in `LESSONS` for "4", "04" or the notebook's path."""
    number = identifier.replace("\\", "/").rpartition("/")[2].partition("_")[0].zfill(2)
    for name in LESSONS:
        if name.startswith(f"{number}_"):
            return name
    raise ValueError(f"There is no lesson {identifier!r}. Choose from: {', '.join(LESSONS)}.")

"""Text2Brain: a text encoder and a 3-D generator, trained to predict each study's map."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import nibabel as nib
import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.model_selection import train_test_split
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from voxelbridge.core.checkpoints import (
    compute_fingerprint,
    read_checkpoint,
    translate_checkpoint_errors,
    write_checkpoint,
)
from voxelbridge.core.devices import choose_device, use_seed
from voxelbridge.core.trainer import Trainer, build_history_table
from voxelbridge.literature.grid import brain_mask, maps_to_image
from voxelbridge.literature.maps import LazyMaps
from voxelbridge.literature.models.encoder import TextEncoder, validate_texts
from voxelbridge.literature.models.text2brain.networks import BrainGenerator
from voxelbridge.literature.models.text2brain.settings import (
    Text2BrainSettings,
    text2brain_settings,
)
from voxelbridge.literature.models.training_data import (
    Texts,
    Validation,
    build_validation_set,
    select_studies,
    validate_studies,
)

CHECKPOINT_KIND = "Text2Brain model"
PREDICTION_BATCH_SIZE = 8  # larger batches of volumes do not fit in a CPU's cache


class Text2Brain(BaseEstimator):
    """The paper's network, which predicts a brain map from a text.

    Parameters
    ----------
    profile : {"smoke", "quick", "paper"}
        The base settings.
    settings : mapping, optional
        Overrides, by the name of a `Text2BrainSettings` field.
    seed : int
        Seeds the initial weights, the validation split, the batches and dropout.
    device : {"auto", "cpu", "cuda", "mps"}
        Where the networks run.
    precision : {"auto", "float32", "float16", "bfloat16"}
        The type that training computes in.
    checkpoint_dir : str or Path, optional
        A directory to save every epoch in. An interrupted fit resumes from it.
    progress : bool
        Whether to show progress bars.

    Attributes
    ----------
    settings_ : Text2BrainSettings
        The resolved settings.
    encoder_ : TextEncoder
        The text encoder, which is frozen unless `settings_.fine_tune` is true.
    generator_ : BrainGenerator
        The generator, with the weights of the best epoch.
    history_ : DataFrame of shape (epochs, 2)
        The training and validation losses. It exists only after a complete fit.
    """

    def __init__(
        self,
        profile: str = "quick",
        *,
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        device: str = "auto",
        precision: str = "auto",
        checkpoint_dir: str | Path | None = None,
        progress: bool = True,
    ) -> None:
        self.profile = profile
        self.settings = settings
        self.seed = seed
        self.device = device
        self.precision = precision
        self.checkpoint_dir = checkpoint_dir
        self.progress = progress

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "history_")

    def fit(self, texts: Texts, maps: ArrayLike, validation: Validation | None = None) -> Self:
        """Train the model, and keep the epoch with the lowest validation loss.

        A fit that raises or is interrupted leaves the model unfitted.

        Parameters
        ----------
        texts : iterable of str, or of sequences of str
            Each study's text, or its list of texts, as from `training_order`. With lists, an epoch
            makes one pass over the studies for each list index, and validation reads index 0.
        maps : array of shape (studies, voxels), or DataFrame
            The maps or, for a corpus too large for memory, its table of peaks.
        validation : (texts, maps), optional
            Other studies. By default a fifth of the studies is held out.

        Returns
        -------
        self
        """
        self.history_ = self.build_trainer(texts, maps, validation).run()
        return self

    def estimate_seconds(
        self, texts: Texts, maps: ArrayLike, validation: Validation | None = None
    ) -> float:
        """Estimate the training time on this machine, by timing a few steps of a copy.

        Parameters
        ----------
        texts, maps, validation
            As for `fit`.

        Returns
        -------
        float
            The seconds that `fit` would train for without early stopping.
        """
        copy = type(self)(**self.get_params())
        return copy.build_trainer(texts, maps, validation).estimate_seconds()

    def predict(self, texts: str | Iterable[str]) -> nib.Nifti1Image:
        """Predict a volume for each text.

        Parameters
        ----------
        texts : str or iterable of str
            Non-empty texts within the encoder's token limit.

        Returns
        -------
        Nifti1Image of shape (40, 48, 40, texts)
            In MNI space.
        """
        return maps_to_image(self.predict_maps(texts))

    def predict_maps(self, texts: str | Iterable[str]) -> np.ndarray:
        """Predict a map for each text.

        Parameters
        ----------
        texts : str or iterable of str
            Non-empty texts within the encoder's token limit.

        Returns
        -------
        ndarray of shape (texts, voxels)
            In the form that `peaks_to_maps` returns and `score_maps` takes.
        """
        check_is_fitted(self)
        return self._predict_maps(validate_texts(texts))

    def save(self, path: str | Path, *, half: bool = False) -> None:
        """Write the model to a safetensors file. A frozen encoder is stored by name.

        Parameters
        ----------
        path : str or Path
            The file to write.
        half : bool
            Whether to store the weight matrices and kernels in half precision.
        """
        check_is_fitted(self)
        # Batch norm's statistics are few, and may overflow half precision.
        weights = {
            name: tensor.half() if half and tensor.ndim > 1 else tensor
            for name, tensor in self._get_trained_modules().state_dict().items()
        }
        header = {"settings": self.settings_.model_dump(), "history": self.history_.to_dict("list")}
        write_checkpoint(path, CHECKPOINT_KIND, weights, seed=self.seed, **header)

    @classmethod
    def load(cls, path: str | Path, device: str = "auto") -> Self:
        """Read a model that `save` wrote.

        Parameters
        ----------
        path : str or Path
            The safetensors file.
        device : {"auto", "cpu", "cuda", "mps"}
            Where the networks run.

        Returns
        -------
        Text2Brain
            The fitted model.
        """
        weights, header = read_checkpoint(path, CHECKPOINT_KIND)
        with translate_checkpoint_errors(path):
            model = cls(settings=header["settings"], seed=header["seed"], device=device)
            model._build_networks(Text2BrainSettings.from_mapping(header["settings"]))
            model._get_trained_modules().load_state_dict(weights)
            model.history_ = build_history_table(header["history"])
        return model

    def build_trainer(
        self, texts: Texts, maps: ArrayLike, validation: Validation | None = None
    ) -> Trainer:
        """Initialise new networks, and return the trainer that `fit` would run on them.

        This discards any earlier fit. Only `fit` marks the model as fitted.

        Parameters
        ----------
        texts, maps, validation
            As for `fit`.

        Returns
        -------
        Trainer
            Its `step(rows)` takes one optimiser step on the training texts at the indices `rows`.
        """
        self.__dict__.pop("history_", None)
        settings = text2brain_settings(self.profile, self.settings)
        text_lists, targets = validate_studies(texts, maps, "training")
        if validation is None:
            indices = np.arange(len(targets))
            train_rows, held_rows = train_test_split(indices, test_size=0.2, random_state=self.seed)
            held_out = select_studies(text_lists, targets, held_rows)
            text_lists, targets = select_studies(text_lists, targets, train_rows)
        else:
            held_out = validate_studies(*validation, "validation")
        validation_texts, validation_maps = build_validation_set(*held_out)
        # Text i belongs to study i % len(targets).
        inputs = [text for one_pass in zip(*text_lists, strict=True) for text in one_pass]
        self._build_networks(settings)
        modules, encoder = self._get_trained_modules(), self.encoder_
        groups = [{"params": self.generator_.parameters(), "lr": settings.learning_rate}]
        if settings.fine_tune:
            encoder.validate_lengths(inputs + validation_texts)
            groups.append({"params": encoder.parameters(), "lr": settings.encoder_learning_rate})
        else:
            embeddings = self._embed_texts(inputs).to(self._device)
            self.generator_.centre.copy_(embeddings.mean(dim=0))
            self.generator_.spread.fill_(embeddings.var(dim=0, correction=0).mean().sqrt() + 1e-6)

        def sample_batches() -> list[Tensor]:
            starts = range(0, len(inputs), len(targets))
            passes = [start + torch.randperm(len(targets)) for start in starts]
            return [rows for one_pass in passes for rows in one_pass.split(settings.batch_size)]

        def compute_losses(rows: Tensor) -> dict[str, Tensor]:
            modules.train()
            batch = encoder([inputs[i] for i in rows]) if settings.fine_tune else embeddings[rows]
            expected = torch.as_tensor(targets[rows.numpy() % len(targets)], device=self._device)
            return {"training": nn.functional.mse_loss(self._generate_maps(batch), expected)}

        def compute_validation_loss() -> float:
            errors = self._predict_maps(validation_texts)
            errors -= validation_maps
            return float(np.square(errors, out=errors).mean())

        def compute_rate_factor(completed_epochs: float) -> float:
            share = completed_epochs / settings.epochs
            return min(share / settings.warmup_share, (1 - share) / (1 - settings.warmup_share))

        def compute_identity() -> str:
            # These values, in this order, name the checkpoint file.
            labels = (
                (targets.points, targets.peak_counts) if isinstance(targets, LazyMaps) else targets
            )
            data = inputs, labels, validation_texts, validation_maps
            return compute_fingerprint(settings.get_identity(), encoder.compute_identity(), *data)

        optimiser = torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)
        return Trainer(
            name="Text2Brain",
            model=modules,
            optimisers={"training": optimiser},
            sample_batches=sample_batches,
            compute_losses=compute_losses,
            epochs=settings.epochs,
            seed=self.seed,
            compute_rate_factor=compute_rate_factor,
            compute_identity=compute_identity,
            validate=compute_validation_loss,
            patience=settings.patience,
            precision=self.precision,
            checkpoint_dir=self.checkpoint_dir,
            progress=self.progress,
        )

    def _build_networks(self, settings: Text2BrainSettings) -> None:
        self.settings_, self._device = settings, choose_device(self.device)
        self._mask_indices = torch.as_tensor(np.flatnonzero(brain_mask()), device=self._device)
        self.encoder_ = TextEncoder(settings.encoder, settings.pooling).to(self._device)
        with use_seed(self.seed):
            generator = BrainGenerator(self.encoder_.features, settings.channels, settings.dropout)
        self.generator_ = generator.to(self._device)

    def _get_trained_modules(self) -> nn.ModuleDict:
        """Return the modules that training changes, under their prefixes in stored files."""
        encoder = {"encoder": self.encoder_} if self.settings_.fine_tune else {}
        return nn.ModuleDict({"generator": self.generator_, **encoder})

    def _embed_texts(self, texts: list[str]) -> Tensor:
        if self.settings_.fine_tune:
            return torch.from_numpy(self.encoder_.embed(texts))
        return torch.from_numpy(self.encoder_.embed_frozen(texts, self.progress))

    def _generate_maps(self, embeddings: Tensor) -> Tensor:
        return self.generator_(embeddings).flatten(1).index_select(1, self._mask_indices).float()

    @torch.no_grad()
    def _predict_maps(self, texts: list[str]) -> np.ndarray:
        self.generator_.eval()
        embeddings = self._embed_texts(texts)
        maps = np.empty((len(texts), len(self._mask_indices)), dtype=np.float32)
        for rows in gen_batches(len(texts), PREDICTION_BATCH_SIZE):
            maps[rows] = self._generate_maps(embeddings[rows].to(self._device)).cpu()
        return maps

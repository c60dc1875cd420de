"""The one training loop that both halves of the course use."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn
from tqdm import tqdm

from voxelbridge.core import checkpoints
from voxelbridge.core.checkpoints import CheckpointError, Tensors, add_prefix, select_prefix
from voxelbridge.core.devices import choose_precision, use_seed

CHECKPOINT_KIND = "training run"


class TrainingDivergedError(FloatingPointError):
    """A loss or a weight is NaN or infinite."""


def build_history_table(records: Any) -> pd.DataFrame:
    """Build a table of losses with a row for each epoch, counted from 1."""
    return pd.DataFrame(records).rename(lambda row: row + 1).rename_axis("epoch")


@dataclass(kw_only=True)
class Trainer:
    """Minimise one loss per optimiser, an epoch at a time, resuming from a checkpoint if any.

    Each epoch draws its random numbers from (seed, epoch) alone, and the learning rate is a
    function of the step, so weights and optimiser state are all that a resumed run needs.

    Parameters
    ----------
    name : str
        Labels the progress bar, and starts the checkpoint's file name.
    model : Module
        Holds every weight that is trained or checkpointed.
    optimisers : dict of str to Optimizer
        Each minimises the loss of the same name.
    sample_batches : callable
        Returns one epoch's row indices, as a (batch_size,) tensor for each step.
    compute_losses : callable
        Maps row indices to scalar losses by name. Those without an optimiser are only logged.
    epochs : int
        The maximum number of epochs.
    seed : int
        Seeds every epoch's random numbers.
    compute_rate_factor : callable
        Maps the fractional number of finished epochs to a factor on the learning rate.
    compute_identity : callable
        Returns a fingerprint of the settings and data that determine the result.
    validate : callable, optional
        Returns the validation loss. The weights of the epoch with the lowest are restored.
    patience : float
        The number of epochs without a lower validation loss after which training stops early.
    precision : {"auto", "float32", "float16", "bfloat16"}
        The autocast dtype.
    checkpoint_dir : str or Path, optional
        The directory to save each epoch in, and to resume from.
    progress : bool
        Whether to show a progress bar.
    """

    name: str
    model: nn.Module
    optimisers: dict[str, torch.optim.Optimizer]
    sample_batches: Callable[[], Sequence[Tensor]]
    compute_losses: Callable[[Tensor], dict[str, Tensor]]
    epochs: int
    seed: int
    compute_rate_factor: Callable[[float], float]
    compute_identity: Callable[[], str]
    validate: Callable[[], float] | None = None
    patience: float = math.inf
    precision: str = "auto"
    checkpoint_dir: str | Path | None = None
    progress: bool = True
    history: list[dict[str, float]] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self._device = next(self.model.parameters()).device
        self._dtype = choose_precision(self._device, self.precision)
        # float16 gradients underflow unless the loss is scaled up first.
        self._scaler = torch.GradScaler(self._device.type, enabled=self._dtype == torch.float16)
        self._base_learning_rates = [group["lr"] for group in self._get_parameter_groups()]
        self._best_state: Tensors = {}
        self._checkpoint_file: Path | None = None
        with use_seed(self.seed):
            self._steps_per_epoch = len(self.sample_batches())

    def run(self) -> pd.DataFrame:
        """Train the model in place, and return each epoch's mean losses."""
        if self.checkpoint_dir is not None:
            self._load_checkpoint(Path(self.checkpoint_dir).expanduser())
        with tqdm(
            desc=self.name,
            total=self.epochs * self._steps_per_epoch,
            initial=len(self.history) * self._steps_per_epoch,
            unit="step",
            leave=False,
            mininterval=0.5,
            disable=not self.progress,
        ) as progress_bar:
            while (
                len(self.history) < self.epochs and self._count_epochs_since_best() < self.patience
            ):
                self._train_epoch(progress_bar)
                self._save_checkpoint()
        if self._best_state:
            self.model.load_state_dict(self._best_state)
        return build_history_table(self.history)

    def estimate_seconds(self, steps: int = 3) -> float:
        """Time a few real steps and scale up to all epochs. This changes the model's weights."""
        with use_seed(self.seed):
            rows = self.sample_batches()[0]
            self.step(rows)  # the first step also pays for one-off set-up
            start = time.perf_counter()
            for _ in range(steps):
                self.step(rows)
        return (time.perf_counter() - start) / steps * self._steps_per_epoch * self.epochs

    def _train_epoch(self, progress_bar: tqdm) -> None:
        epoch = len(self.history)
        totals: Counter[str] = Counter()
        with use_seed(self.seed, epoch):
            for step, rows in enumerate(self.sample_batches()):
                factor = self.compute_rate_factor(epoch + step / self._steps_per_epoch)
                for group, rate in zip(
                    self._get_parameter_groups(), self._base_learning_rates, strict=True
                ):
                    group["lr"] = rate * factor
                totals.update(self.step(rows))
                progress_bar.update()
        record = {name: total / self._steps_per_epoch for name, total in totals.items()}
        if not all(tensor.isfinite().all() for tensor in self.model.state_dict().values()):
            raise self._build_divergence_error("a weight")
        if self.validate is not None:
            record["validation"] = self.validate()
            if not math.isfinite(record["validation"]):
                raise self._build_divergence_error("the validation loss")
        self.history.append(record)
        if self.validate is not None and self._count_epochs_since_best() == 0:
            self._best_state = {
                name: value.clone() for name, value in self.model.state_dict().items()
            }

    def step(self, rows: Tensor) -> dict[str, float]:
        """Take one step of every optimiser on the (batch_size,) `rows`, and return the losses."""
        use_autocast = self._dtype != torch.float32
        with torch.autocast(
            self._device.type, self._dtype if use_autocast else None, enabled=use_autocast
        ):
            losses = self.compute_losses(rows)
        values = dict(zip(losses, torch.stack(list(losses.values())).tolist(), strict=True))
        for name, value in values.items():
            if not math.isfinite(value):
                raise self._build_divergence_error(f"the {name} loss")
        # The losses share a forward pass, so every gradient is taken before any weight moves.
        for position, (name, optimiser) in enumerate(self.optimisers.items(), start=1):
            optimiser.zero_grad()
            parameters = [weight for group in optimiser.param_groups for weight in group["params"]]
            retain_graph = position < len(self.optimisers)
            self._scaler.scale(losses[name]).backward(inputs=parameters, retain_graph=retain_graph)
        for optimiser in self.optimisers.values():
            self._scaler.step(optimiser)
        self._scaler.update()
        return values

    def _get_parameter_groups(self) -> list[dict[str, Any]]:
        return [group for optimiser in self.optimisers.values() for group in optimiser.param_groups]

    def _count_epochs_since_best(self) -> int:
        scores = [record["validation"] for record in self.history if "validation" in record]
        return len(scores) - 1 - scores.index(min(scores)) if scores else 0

    def _build_divergence_error(self, quantity: str) -> TrainingDivergedError:
        has_checkpoint = self._checkpoint_file is not None and self._checkpoint_file.exists()
        return TrainingDivergedError(
            f"{self.name} stopped in epoch {len(self.history) + 1}: {quantity} is not finite. "
            "Try a lower learning rate, or precision='float32'."
            + (f" The last good checkpoint is {self._checkpoint_file}." if has_checkpoint else "")
        )

    def _save_checkpoint(self) -> None:
        if self._checkpoint_file is None:
            return
        tensors = add_prefix("model", self.model.state_dict()) | add_prefix(
            "best", self._best_state
        )
        for name, optimiser in self.optimisers.items():
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= add_prefix(f"optimiser/{name}/{index}", state)
        checkpoints.write_checkpoint(
            self._checkpoint_file,
            CHECKPOINT_KIND,
            tensors,
            identity=self._identity,
            history=self.history,
            scaler=self._scaler.state_dict(),
        )

    def _load_checkpoint(self, directory: Path) -> None:
        self._identity = checkpoints.compute_fingerprint(
            self.compute_identity(), self.name, self.seed, self.epochs, str(self._dtype)
        )
        # Other settings or data give another file name, so runs can share a directory.
        stem = "-".join([*self.name.lower().split(), self._identity[:16]])
        self._checkpoint_file = directory / f"{stem}.safetensors"
        if not self._checkpoint_file.exists():
            return
        tensors, header = checkpoints.read_checkpoint(self._checkpoint_file, CHECKPOINT_KIND)
        if header["identity"] != self._identity:
            raise CheckpointError(
                f"{self._checkpoint_file} comes from other settings or data. Move it away to train."
            )
        self.model.load_state_dict(select_prefix("model", tensors))
        for name, optimiser in self.optimisers.items():
            state = optimiser.state_dict()
            for key, tensor in select_prefix(f"optimiser/{name}", tensors).items():
                index, slot = key.split("/")
                state["state"].setdefault(int(index), {})[slot] = tensor
            optimiser.load_state_dict(state)
        self._scaler.load_state_dict(header["scaler"])
        self._best_state, self.history = select_prefix("best", tensors), header["history"]
        if self.progress:
            print(f"{self.name}: resuming from the checkpoint of epoch {len(self.history)}.")

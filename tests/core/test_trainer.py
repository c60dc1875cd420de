import numpy as np
import pytest
import torch

from voxelbridge.core import checkpoints, devices
from voxelbridge.core.trainer import Trainer, TrainingDivergedError

INPUTS = torch.randn(32, 3, generator=torch.Generator().manual_seed(0))
TRUE_WEIGHT = torch.tensor([1.0, -2.0, 0.5])


def build_trainer(corrupt_loss=lambda step, loss: loss, **changes):
    with devices.use_seed(0):
        model = torch.nn.Linear(3, 1)
    steps = []

    def compute_losses(rows):
        steps.append(rows)
        noisy = INPUTS[rows] + 0.01 * torch.randn(len(rows), 3)
        loss = (
            (model(noisy)[:, 0].float() - INPUTS[rows].mul(TRUE_WEIGHT).sum(dim=1)).square().mean()
        )
        return {"fit": corrupt_loss(len(steps), loss)}

    options = {
        "name": "toy",
        "model": model,
        "optimisers": {"fit": torch.optim.Adam(model.parameters(), 0.1)},
        "sample_batches": lambda: torch.randperm(32).split(8),
        "compute_losses": compute_losses,
        "epochs": 30,
        "seed": 0,
        "compute_rate_factor": lambda epochs: 0.97**epochs,
        "compute_identity": lambda: "the same data",
        "progress": False,
    }
    return Trainer(**options | changes)


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_run_recovers_true_weights(precision):
    trainer = build_trainer(precision=precision)
    trainer.run()
    assert trainer.model.weight[0].tolist() == pytest.approx(TRUE_WEIGHT.tolist(), abs=0.05)


def test_run_stops_at_nan_and_resumes_exactly(tmp_path):
    uninterrupted = build_trainer()
    history = uninterrupted.run()
    with pytest.raises(
        TrainingDivergedError, match=r"epoch 3: the fit loss is not finite.*last good"
    ):
        build_trainer(
            lambda step, loss: loss * np.nan if step == 10 else loss, checkpoint_dir=tmp_path
        ).run()
    [file] = tmp_path.iterdir()
    tensors, header = checkpoints.read_checkpoint(file, "training run")
    assert len(header["history"]) == 2
    assert all(tensor.isfinite().all() for tensor in tensors.values())
    resumed = build_trainer(checkpoint_dir=tmp_path)
    assert resumed.run().equals(history)
    assert resumed.model.weight.equal(uninterrupted.model.weight)


def test_run_rejects_checkpoint_with_other_identity(tmp_path):
    build_trainer(checkpoint_dir=tmp_path, epochs=1).run()
    [own_file] = tmp_path.iterdir()
    build_trainer(checkpoint_dir=tmp_path, epochs=1, compute_identity=lambda: "other data").run()
    [other_file] = set(tmp_path.iterdir()) - {own_file}
    other_file.replace(own_file)
    with pytest.raises(checkpoints.CheckpointError, match="other settings or data"):
        build_trainer(checkpoint_dir=tmp_path, epochs=1).run()


def test_run_stops_early_and_restores_best_epoch():
    scores, weights = iter([3, 1, 2, 2, 0]), []

    def validate():
        weights.append(trainer.model.weight.detach().clone())
        return next(scores)

    trainer = build_trainer(validate=validate, patience=2)
    assert len(trainer.run()) == 4
    assert trainer.model.weight.equal(weights[1])


def test_run_restores_random_state():
    before = torch.get_rng_state()
    build_trainer(epochs=1).run()
    assert torch.get_rng_state().equal(before)

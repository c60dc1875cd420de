import pickle

import numpy as np
import pytest
import safetensors.numpy
import torch

from voxelbridge import literature, vision
from voxelbridge.core import checkpoints

WEIGHT = torch.tensor([1.0, -2.0, 0.5])
MODEL_KINDS = {
    vision.DualVAEGAN: "D-VAE/GAN model",
    literature.Text2Brain: "Text2Brain model",
    literature.Text2Map: "Text2Map model",
}


def test_write_checkpoint_failure_keeps_previous_file(tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError("No space left on device")

    file = tmp_path / "model.safetensors"
    checkpoints.write_checkpoint(file, "toy", {"weight": WEIGHT})
    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        checkpoints.write_checkpoint(file, "toy", {"weight": -WEIGHT})
    assert list(tmp_path.iterdir()) == [file]
    assert checkpoints.read_checkpoint(file, "toy")[0]["weight"].equal(WEIGHT)


def test_read_checkpoint_rejects_other_kind_newer_format_and_pickle(tmp_path):
    file = tmp_path / "model.safetensors"
    checkpoints.write_checkpoint(file, "toy", {"weight": WEIGHT})
    with pytest.raises(checkpoints.CheckpointError, match="holds a toy"):
        checkpoints.read_checkpoint(file, "decoder")
    checkpoints.write_checkpoint(file, "toy", {}, format=99)
    with pytest.raises(checkpoints.CheckpointError, match="newer"):
        checkpoints.read_checkpoint(file, "toy")
    torch.save(WEIGHT, file)
    with pytest.raises(checkpoints.CheckpointError, match="not a voxelbridge checkpoint"):
        checkpoints.read_checkpoint(file, "toy")


class FailsIfUnpickled:
    def __reduce__(self):
        return pytest.fail, ("A pickle was loaded.",)


@pytest.mark.parametrize("model", MODEL_KINDS)
def test_model_load_rejects_invalid_checkpoints(model, tmp_path):
    kind, file = MODEL_KINDS[model], tmp_path / "model"

    def serialise_with_header(text):
        return safetensors.numpy.save({"a": np.zeros(99)}, {"voxelbridge": text})

    checkpoints.write_checkpoint(file, kind, {})
    for content in (
        b"",
        pickle.dumps(FailsIfUnpickled()),
        serialise_with_header("{}")[:-9],
        serialise_with_header("not JSON"),
        serialise_with_header("[]"),
        serialise_with_header('{"format": 2}'),
        file.read_bytes(),
    ):
        file.write_bytes(content)
        with pytest.raises(checkpoints.CheckpointError, match=r"damaged|newer"):
            model.load(file)


def test_read_checkpoint_detects_flipped_bit(tmp_path):
    checkpoints.write_checkpoint(file := tmp_path / "model", "toy", {"weight": torch.ones(9)})
    content = bytearray(file.read_bytes())
    content[-3] ^= 1
    file.write_bytes(content)
    with pytest.raises(checkpoints.CheckpointError, match="damaged"):
        checkpoints.read_checkpoint(file, "toy")

"""BrainGenerator's fast path and stored names."""

import runpy

import torch

from voxelbridge import literature
from voxelbridge.core.checkpoints import read_checkpoint
from voxelbridge.core.devices import use_seed
from voxelbridge.core.paths import DATA_DIRECTORY, ROOT

PLAIN = runpy.run_path(str(ROOT / "benchmarks/plain.py"))


def test_generator_matches_stock_layers():
    with use_seed(0):
        fast = literature.BrainGenerator(6, (4, 4, 2, 3), dropout=0).double()
        embeddings, target = torch.randn(2, 6).double(), torch.randn(2, 40, 48, 40).double()
    plain = PLAIN["copy_with_stock_layers"](fast)
    actual, reference = fast(embeddings), PLAIN["generate_volumes"](plain, embeddings)
    torch.testing.assert_close(actual, reference)
    for volumes in actual, reference:
        (volumes * target).sum().backward()
    torch.testing.assert_close(*([w.grad for w in each.parameters()] for each in (fast, plain)))


def test_generator_state_dict_matches_shipped_file():
    tensors, _ = read_checkpoint(DATA_DIRECTORY / "text2brain.safetensors", "Text2Brain model")
    assert {f"generator.{name}" for name in literature.BrainGenerator(8).state_dict()} == set(
        tensors
    )

"""Solutions, tests and hints for lesson 04: D-VAE/GAN's losses and stages."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from voxelbridge.classroom.checks import Answer, Exercise, scale_output
from voxelbridge.vision import losses

REAL, _, FAKE = torch.randn(3, 4, 6, generator=torch.Generator().manual_seed(0))


def compute_cross_entropy(logits: Tensor, target: float) -> Tensor:
    return binary_cross_entropy_with_logits(logits, torch.full_like(logits, target))


def run_freeze(answer: Answer) -> list[bool]:
    network = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    answer(network)
    return [any(weight.requires_grad for weight in network.parameters()), network[1].training]


def run_real_and_fake(answer: Answer) -> list[list[float]]:
    images = torch.arange(3.0)
    return [[float(image) for image in answer(stage, *images)] for stage in ("I", "II", "III")]


EXERCISES = {
    "real_and_fake": Exercise(
        run_real_and_fake,
        lambda stage, y, y_v, y_c: {"I": (y, y_v), "II": (y_v, y_c), "III": (y, y_c)}[stage],
        {
            "In stage II the student imitates the teacher, so y_v counts as real.": (
                lambda stage, y, y_v, y_c: (y, y_v if stage == "I" else y_c)
            ),
        },
        "read the 'real' and 'fake' columns of the table of stages.",
    ),
    "feature_distance": Exercise(
        lambda answer: answer(REAL.clone(), FAKE.clone()),
        losses.feature_distance,
        {
            "You averaged over features. Sum them, and average over the batch only.": (
                lambda first, second: 0.5 * (first - second).square().mean()
            ),
            "You summed over the batch too, so the loss would grow with its size.": (
                lambda first, second: 0.5 * (first - second).square().sum()
            ),
            "The factor of one half is missing.": scale_output(2, losses.feature_distance),
        },
        "square the difference, sum over dim=1, take the mean, and halve it.",
    ),
    "discriminator_loss": Exercise(
        lambda answer: answer(REAL[0].clone(), FAKE[0].clone()),
        losses.discriminator_loss,
        {
            "Your target for real images is 1. This model softens it to 0.75.": (
                lambda real, fake: compute_cross_entropy(real, 1) + compute_cross_entropy(fake, 0)
            ),
            "The targets are swapped: real images get 0.75, and fakes 0.": (
                lambda real, fake: losses.discriminator_loss(fake, real)
            ),
        },
        "add two cross-entropies: real logits against 0.75, and fake logits against 0.",
    ),
    "freeze": Exercise(
        run_freeze,
        lambda network: network.requires_grad_(False).eval(),
        {
            "The weights are fixed, but batch norm still updates its statistics. Call eval().": (
                lambda network: network.requires_grad_(False)
            ),
            "eval() stops the statistics, but the weights still get gradients.": nn.Module.eval,
        },
        "a module has two switches: requires_grad_(False) and eval().",
    ),
}

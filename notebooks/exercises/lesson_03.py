"""Solutions, tests and hints for lesson 03: D-VAE/GAN's networks."""

import torch

from voxelbridge.classroom.checks import Exercise, scale_output
from voxelbridge.vision import losses, networks

MEAN, LOG_VARIANCE, NOISE = torch.randn(3, 4, 6, generator=torch.Generator().manual_seed(0))


EXERCISES = {
    "convolved_size": Exercise(
        lambda answer: [answer(size, 5, 2, 2) for size in (100, 25, 10)] + [answer(9, 3, 1, 0)],
        lambda size, kernel, stride, padding: (size + 2 * padding - kernel) // stride + 1,
        {
            "Padding is added at both ends, so it counts twice.": (
                lambda size, kernel, stride, padding: (size + padding - kernel) // stride + 1
            ),
            "You counted the steps, but not the position that the kernel starts from.": (
                lambda size, kernel, stride, padding: (size + 2 * padding - kernel) // stride
            ),
        },
        "the kernel has size + 2 * padding - kernel pixels of room to slide.",
    ),
    "reparameterise": Exercise(
        lambda answer: answer(MEAN.clone(), LOG_VARIANCE.clone(), NOISE.clone()),
        networks.reparameterise,
        {
            "You scaled the noise by the variance. σ is exp(0.5 * log_variance).": (
                lambda mean, log_variance, noise: mean + log_variance.exp() * noise
            ),
            "You scaled the noise by the log-variance. Undo the logarithm first.": (
                lambda mean, log_variance, noise: mean + log_variance * noise
            ),
        },
        "mean + σ * noise, using the noise that you are given.",
    ),
    "kl_divergence": Exercise(
        lambda answer: answer(MEAN.clone(), LOG_VARIANCE.clone()),
        losses.kl_divergence,
        {
            "You summed over latent dimensions, as many VAEs do. This model averages them.": (
                scale_output(MEAN.shape[1], losses.kl_divergence)
            ),
            "The sign is reversed: a divergence is never negative.": (
                scale_output(-1, losses.kl_divergence)
            ),
            "The factor of one half is missing.": scale_output(2, losses.kl_divergence),
        },
        "the variance is log_variance.exp(); finish with .mean() over everything.",
    ),
}

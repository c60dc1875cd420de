"""Linear initialisation: shortcuts start as the best linear maps, and deep layers fit residuals."""

from typing import Any

import numpy as np
import torch
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd
from torch import Tensor, nn

from voxelbridge.vision.baselines.receptive_fields import ReceptiveFieldDecoder
from voxelbridge.vision.networks import Networks
from voxelbridge.vision.pixels import resize_images

OUTPUT_GAIN = 2.0  # tanh(2) = 0.96, so a white pixel starts nearly white
MIN_COMPONENT_STD = 0.05  # whitening never scales a component by more than the inverse of this
ENCODING_BATCH_SIZE = 256


def initialise_autoencoder(networks: Networks, images: Tensor) -> None:
    """Initialise the visual encoder as whitened PCA, and the generator as its inverse."""
    teacher, generator = networks.visual_encoder, networks.generator
    pixels = images.flatten(1).cpu().numpy()
    mean, latent = pixels.mean(axis=0), teacher.head.mean.out_features
    _, norms, components = randomized_svd(pixels - mean, min(latent, *pixels.shape), random_state=0)
    std = np.maximum(norms / np.sqrt(len(pixels)), MIN_COMPONENT_STD)[:, None]
    padding = ((0, latent - len(components)), (0, 0))
    encoding, decoding = np.pad(components / std, padding), np.pad(components * std, padding).T
    _set_linear(teacher.shortcut, teacher.head.mean, encoding, -encoding @ mean)
    weight, bias = OUTPUT_GAIN * decoding, OUTPUT_GAIN * mean
    _set_linear(generator.shortcut, generator.output_conv, weight, bias)


@torch.no_grad()
def initialise_student(networks: Networks, decoder: ReceptiveFieldDecoder, images: Tensor) -> None:
    """Initialise the cognitive encoder as `decoder` followed by a linear fit to the teacher."""
    teacher, student = networks.visual_encoder.eval(), networks.cognitive_encoder
    codes = torch.cat([teacher(batch)[0] for batch in images.split(ENCODING_BATCH_SIZE)]).cpu()
    pixels = resize_images(images, decoder.shape_[1:]).flatten(1).cpu().numpy()
    ridge = Ridge(alpha=MIN_COMPONENT_STD**2 * len(images))
    ridge.fit(pixels - decoder.mean_image_, codes.numpy())
    weight = ridge.coef_.reshape(codes.shape[1], -1) @ decoder.decoding_.T
    _set_linear(student.shortcut, student.head.mean, weight, ridge.intercept_)


@torch.no_grad()
def _set_linear(shortcut: Any, deep_layer: nn.Module, weight: np.ndarray, bias: np.ndarray) -> None:
    """Make a network linear: set its `shortcut`, and zero the `deep_layer` that it is added to."""
    shortcut.weight.copy_(torch.as_tensor(weight))
    shortcut.bias.copy_(torch.as_tensor(bias))
    for parameter in deep_layer.parameters():
        parameter.zero_()

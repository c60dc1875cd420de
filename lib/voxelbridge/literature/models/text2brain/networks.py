"""Text2Brain's 3-D generator."""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad

INITIAL_SHAPE = (4, 5, 4)
PAPER_CHANNELS = (64, 32, 16, 8)


def compute_upsampled_size(
    size: int, kernel: int, stride: int, padding: int, output_padding: int
) -> int:
    """Return the length of one axis after a transposed convolution."""
    return (size - 1) * stride - 2 * padding + kernel + output_padding


class SingleOutputConv3d(nn.Conv3d):
    """A 3 × 3 × 3 convolution to one channel, padded by 2.

    With one output channel, a CPU's vector lanes are mostly unused. So each of the kernel's three
    planes is run as an output channel of a 2-D convolution, and those are shifted and added.
    """

    def __init__(self, channels: int) -> None:
        super().__init__(channels, 1, 3, padding=2, bias=False)

    def forward(self, volumes: Tensor) -> Tensor:
        """Convolve (batch, channels, x, y, z) volumes to (batch, 1, x + 2, y + 2, z + 2)."""
        slices = volumes.transpose(1, 2).flatten(0, 1)  # (batch × x, channels, y, z)
        outputs = conv2d(slices, self.weight[0].transpose(0, 1), padding=2)
        planes = outputs.unflatten(0, (len(volumes), -1)).unbind(2)
        first, second, third = (pad(planes[i], (0, 0, 0, 0, 2 - i, i)) for i in range(3))
        return (first + second + third)[:, None]


class BrainGenerator(nn.Module):
    """The network that upsamples a text embedding to a brain volume.

    Parameters
    ----------
    features : int
        The length of an embedding.
    channels : tuple of 4 int
        The channels of the initial 4 × 5 × 4 volume, and after each transposed convolution.
    dropout : float
        The dropout probability on the embedding.

    Attributes
    ----------
    centre, spread : Tensor of shape (features,)
        The mean and standard deviation that standardise the embeddings.
    project : nn.Sequential
        The dense layer, from an embedding to the initial volume.
    blocks : nn.Sequential
        Three transposed convolutions, then a convolution to one channel.
    """

    # The keys of `state_dict` are the stored format of models and checkpoints.
    centre: Tensor
    spread: Tensor

    def __init__(
        self, features: int, channels: tuple[int, ...] = PAPER_CHANNELS, dropout: float = 0.1
    ) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        shape = (channels[0], *INITIAL_SHAPE)
        dense = nn.Linear(features, math.prod(shape))
        self.project = nn.Sequential(nn.Dropout(dropout), dense, nn.ReLU(), nn.Unflatten(1, shape))
        # Batch norm subtracts the mean, which would cancel a convolution's bias.
        convolutions: list[nn.ConvTranspose3d | nn.Conv3d] = [
            nn.ConvTranspose3d(before, after, 4, stride=2, padding=1, output_padding=1, bias=False)
            for before, after in itertools.pairwise(channels)
        ]
        self.blocks = nn.Sequential()
        for convolution in *convolutions, SingleOutputConv3d(channels[-1]):
            norm = nn.BatchNorm3d(convolution.out_channels)
            self.blocks.append(nn.Sequential(convolution, norm, nn.Hardtanh(-6, 6)))
        # Targets are mostly zero. Starting the output at their scale saves epochs of shrinking it.
        nn.init.constant_(norm.weight, 0.01)
        nn.init.constant_(norm.bias, 0.01)

    def forward(self, vectors: Tensor) -> Tensor:
        """Generate a volume for each embedding.

        Parameters
        ----------
        vectors : Tensor of shape (batch, features)
            Text embeddings.

        Returns
        -------
        Tensor of shape (batch, 40, 48, 40)
        """
        initial = self.project((vectors - self.centre) / self.spread)
        # 3-D convolutions are faster on the channels-last layout, which holds the same values.
        volumes = self.blocks(initial.contiguous(memory_format=torch.channels_last_3d))
        return volumes[:, 0, 1:, 1:, 1:]  # 41 × 49 × 41, minus the first slice of each axis

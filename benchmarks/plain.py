"""Training as one would first write it in PyTorch: the baselines of the speed table."""

import copy
from contextlib import nullcontext

import torch
from torch import nn

from voxelbridge import literature
from voxelbridge.core.devices import choose_precision
from voxelbridge.vision.stages import TRAINED, stage_losses


def copy_with_stock_layers(network):
    """A copy whose layers are PyTorch's own, with their default options and memory layout."""
    network = copy.deepcopy(network)
    for layer in network.modules():
        for stock in nn.Conv2d, nn.ConvTranspose2d, nn.Conv3d, nn.Linear:
            if isinstance(layer, stock):
                layer.__class__ = stock
        if isinstance(layer, nn.ReLU):
            layer.inplace = False
    return network


def generate_volumes(generator, embeddings):
    seed = generator.project((embeddings - generator.centre) / generator.spread)
    return generator.blocks(seed)[:, 0, 1:, 1:, 1:]


def use_autocast(device, precision):
    """The same autocast as the library's training loop uses."""
    dtype = choose_precision(device, precision)
    return torch.autocast(device.type, dtype) if dtype != torch.float32 else nullcontext()


def build_text2brain_step(model, titles, maps):
    generator, encoder = (
        copy_with_stock_layers(model.generator_),
        copy_with_stock_layers(model.encoder_),
    )
    is_fine_tuned, device = model.settings_.fine_tune, generator.centre.device
    optimiser = torch.optim.AdamW([*generator.parameters(), *encoder.parameters()])
    arrays = literature.brain_mask(), maps, encoder.embed(titles)
    mask, targets, embeddings = (torch.tensor(array, device=device) for array in arrays)
    encoder.train(is_fine_tuned)

    def step():
        optimiser.zero_grad()
        with use_autocast(device, model.precision):
            volumes = generate_volumes(generator, encoder(titles) if is_fine_tuned else embeddings)
            loss = nn.functional.mse_loss(volumes[:, mask], targets)
        loss.backward()
        optimiser.step()

    return step


def compute_stage_gradients(stage, networks, settings, images, fmri, precision="auto"):
    """Each trained network's gradients, each from a forward and a backward pass of its own."""
    gradients = {}
    for name in TRAINED[stage]:
        networks.zero_grad()
        with use_autocast(images.device, precision):
            loss = stage_losses(stage, networks, settings, images, fmri)[name]
        loss.backward()
        gradients[name] = [weight.grad for weight in getattr(networks, name).parameters()]
    return gradients


def build_stage_step(stage, networks, settings, images, fmri, precision):
    networks = copy_with_stock_layers(networks)
    parameters = {name: list(getattr(networks, name).parameters()) for name in TRAINED[stage]}
    optimisers = [torch.optim.Adam(weights, 3e-4) for weights in parameters.values()]

    def step():
        by_network = compute_stage_gradients(stage, networks, settings, images, fmri, precision)
        for name, gradients in by_network.items():
            for weight, gradient in zip(parameters[name], gradients, strict=True):
                weight.grad = gradient
        for optimiser in optimisers:
            optimiser.step()

    return step

import pytest
import torch
from torch.distributions import Normal, kl_divergence

from voxelbridge import vision
from voxelbridge.vision import stages

RECORDING = vision.simulate_recording(repetitions=4)
FMRI, IMAGES = RECORDING.fmri, RECORDING.images


def build_decoder(**options):
    return vision.DualVAEGAN("smoke", progress=False, device="cpu", **options)


def compute_reference_kl(mean, log_variance):
    return kl_divergence(Normal(mean, log_variance.exp().sqrt()), Normal(0, 1)).mean()


def compute_cross_entropy(logits, target):
    probability = logits.sigmoid()
    return -(target * probability.log() + (1 - target) * (1 - probability).log()).mean()


@pytest.mark.parametrize("stage", ["I", "II", "III"])
def test_stage_losses_paper_recipe_matches_released_losses(stage, monkeypatch):
    torch.manual_seed(0)
    settings = vision.dual_vaegan_settings("smoke", "paper")
    networks = vision.networks.Networks((3, 16, 16), 7, settings)
    y, x = torch.rand(5, 3, 16, 16) * 2 - 1, torch.randn(5, 7)
    noise = torch.randn(5, settings.latent)
    monkeypatch.setattr(torch, "randn_like", lambda _: noise)
    stages.enter_stage(networks, stage)

    visual, cognitive = networks.visual_encoder(y), networks.cognitive_encoder(x)
    y_v, y_c = (networks.generator(m + v.exp().sqrt() * noise) for m, v in (visual, cognitive))
    real, fake = {"I": (y, y_v), "II": (y_v, y_c), "III": (y, y_c)}[stage]
    logits, features = networks.discriminator(torch.cat([real, fake]))
    real_logits, fake_logits, real_features, fake_features = (
        logits[:5],
        logits[5:],
        features[:5],
        features[5:],
    )
    distance = ((fake_features - real_features) ** 2).sum() / 2 / 5
    generator = {"generator": compute_cross_entropy(fake_logits, 0.375) + 1e-6 * distance}
    expected = {
        "I": {"visual_encoder": compute_reference_kl(*visual) + distance / 1024, **generator},
        "II": {"cognitive_encoder": compute_reference_kl(*cognitive) + distance / 1024},
        "III": generator,
    }[stage] | {
        "discriminator": compute_cross_entropy(real_logits, 0.75)
        + compute_cross_entropy(fake_logits, 0)
    }

    actual = stages.stage_losses(stage, networks, settings, y, x)
    del actual["pixel_error"]
    torch.testing.assert_close(actual, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("recipe", ["paper", "anchored"])
def test_stages_update_only_trained_networks(recipe):
    decoder, states = build_decoder(recipe=recipe), []
    for _ in decoder.fit_stages(FMRI, IMAGES):
        states.append({name: t.clone() for name, t in decoder.networks_.state_dict().items()})
        decoder.networks_.train()  # a user may leave them in any mode between stages
    expected = [
        {"visual_encoder", "generator", "discriminator"},
        {"cognitive_encoder", "discriminator"},
        {"generator", "discriminator"},
    ]
    for before, after, trained in zip(states[:-1], states[1:], expected, strict=True):
        changed = [name for name in before if not before[name].equal(after[name])]
        assert {name.split(".")[0] for name in changed} == trained
        for kind in ("running_mean", "weight"):
            assert {name.split(".")[0] for name in changed if name.endswith(kind)} == trained

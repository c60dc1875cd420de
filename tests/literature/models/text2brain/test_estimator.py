"""Text2Brain: learning, resuming, saving and devices."""

import nibabel as nib
import numpy as np
import pytest
import torch
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from voxelbridge import literature
from voxelbridge.core.trainer import Trainer
from voxelbridge.literature.models.encoder import TextEncoder

TRAIN, VALIDATION, _ = literature.simulate_corpus(60).split()
DATA = (TRAIN.titles, TRAIN.maps(), (VALIDATION.titles, VALIDATION.maps()))
QUERIES = ["left hand movement", "right hand movement"]
DEVICES_AND_PRECISIONS = [
    ("cpu", "bfloat16"),
    ("cpu", "float16"),
    *(
        pytest.param("cuda", precision, marks=pytest.mark.gpu)
        for precision in ("float32", "float16", "bfloat16")
    ),
]


def build_model(checkpoint_dir=None, precision="auto", **settings):
    options = {"checkpoint_dir": checkpoint_dir, "precision": precision, "device": "cpu"}
    return literature.Text2Brain("smoke", settings=settings, progress=False, **options)


def get_value_at(image, point_mm):
    index = nib.affines.apply_affine(np.linalg.inv(image.affine), point_mm).round().astype(int)
    return image.get_fdata()[tuple(index)]


def assert_unfitted(model, path):
    for call in (
        lambda: check_is_fitted(model),
        lambda: model.predict("pain"),
        lambda: model.save(path),
    ):
        with pytest.raises(NotFittedError):
            call()
    assert not path.exists()


def test_fit_learns_planted_laterality():
    corpus = literature.simulate_corpus(800)
    hands = corpus.select(corpus.studies["topic"].str.endswith("hand"))
    model = build_model(epochs=6, channels=(8, 8, 4, 2), dropout=0, batch_size=8)
    image = model.fit(hands.titles, hands.maps()).predict([f"{q} in adults" for q in QUERIES])
    right, left = get_value_at(image, (38, -22, 56)), get_value_at(image, (-38, -22, 56))
    assert image.shape == (40, 48, 40, 2)
    assert right[0] > 2 * left[0]
    assert left[1] > 2 * right[1]


@pytest.mark.parametrize("fine_tune", [False, True])
def test_fit_updates_encoder_only_if_fine_tuned(fine_tune, tmp_path):
    model = build_model(fine_tune=fine_tune, encoder_learning_rate=1e-4).fit(*DATA)
    before, after = TextEncoder("toy").state_dict(), model.encoder_.state_dict()
    moved = max((after[name] - before[name]).abs().max() for name in before)
    assert 1e-5 < moved < 1e-3 if fine_tune else moved == 0
    model.save(tmp_path / "model.safetensors")
    loaded = literature.Text2Brain.load(tmp_path / "model.safetensors", "cpu")
    assert np.array_equal(loaded.predict_maps(QUERIES), model.predict_maps(QUERIES))


@pytest.mark.parametrize("fine_tune", [False, True])
def test_fit_resumes_to_same_result(tmp_path, monkeypatch, fine_tune):
    save = Trainer._save_checkpoint

    def save_and_stop(self):
        save(self)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_save_checkpoint", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            build_model(tmp_path, fine_tune=fine_tune).fit(*DATA)
    resumed, uninterrupted = (
        build_model(directory, fine_tune=fine_tune).fit(*DATA) for directory in (tmp_path, None)
    )
    assert np.array_equal(resumed.predict_maps(QUERIES), uninterrupted.predict_maps(QUERIES))


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
@pytest.mark.parametrize("is_refit", [False, True])
@pytest.mark.parametrize(("owner", "name"), [(TextEncoder, "embed"), (Trainer, "_save_checkpoint")])
def test_fit_interrupted_leaves_model_unfitted(owner, name, is_refit, error, monkeypatch, tmp_path):
    def raise_error(*_):
        raise error

    model = build_model(epochs=1)
    if is_refit:
        model.fit(*DATA)
    monkeypatch.setattr(owner, name, raise_error)
    with pytest.raises(error):
        model.fit(*DATA)
    assert_unfitted(model, tmp_path / "model")


def test_build_trainer_steps_and_discards_earlier_fit(tmp_path):
    model = build_model(epochs=1).fit(*DATA)
    trainer = model.build_trainer(*DATA)
    before = model.generator_.project[1].weight.clone()
    assert trainer.step(torch.arange(4))["training"] > 0
    assert not model.generator_.project[1].weight.equal(before)
    assert_unfitted(model, tmp_path / "model")


def test_predict_maps_independent_of_batch():
    model = build_model(precision="bfloat16").fit(*DATA)
    together = model.predict_maps(["pain", "an fMRI study of working memory in children"])
    np.testing.assert_allclose(model.predict_maps("pain")[0], together[0], atol=1e-5)


def test_fit_from_peaks_equals_fit_from_maps(tmp_path):
    corpus = literature.simulate_corpus(30)
    model = literature.Text2Brain("smoke", checkpoint_dir=tmp_path)
    pair = [model.fit(corpus.titles, m).predict_maps("pain") for m in (corpus.maps(), corpus.peaks)]
    np.testing.assert_array_equal(*pair)


@pytest.mark.parametrize("fine_tune", [False, True])
@pytest.mark.parametrize(("device", "precision"), DEVICES_AND_PRECISIONS)
def test_fit_matches_cpu_float32(device, precision, fine_tune):
    corpus, changes = literature.simulate_corpus(40), {"dropout": 0, "fine_tune": fine_tune}
    on_cpu, on_device = (
        literature.Text2Brain("smoke", settings=changes, device=d, precision=p).fit(
            corpus.titles, corpus.peaks
        )
        for d, p in (("cpu", "float32"), (device, precision))
    )
    np.testing.assert_allclose(on_device.history_, on_cpu.history_, rtol=0.05)


@pytest.mark.real_data
@pytest.mark.real_model
def test_shipped_text2brain_hand_contralateral():
    image = literature.load_model("text2brain").predict([*QUERIES, "language"])
    right, left = get_value_at(image, (38, -22, 56)), get_value_at(image, (-38, -22, 56))
    assert left[1] > right[1]
    assert right[0] - left[0] > right[1] - left[1]
    assert get_value_at(image, (-50, 20, 14))[2] > get_value_at(image, (50, 20, 14))[2]


@pytest.mark.real_data
@pytest.mark.real_model
def test_fit_fine_tunes_bert_pooler():
    settings = {"encoder": "google-bert/bert-base-uncased", "epochs": 1, "batch_size": 8}
    model = literature.Text2Brain("paper", settings=settings, progress=False).fit(*DATA)
    untrained = TextEncoder(settings["encoder"], "pooler").embed(QUERIES)
    assert untrained.shape == (2, 768)
    assert not np.allclose(model.encoder_.embed(QUERIES), untrained, atol=1e-4)

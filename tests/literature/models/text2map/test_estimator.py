"""Text2Map against scikit-learn, a planted truth and a null distribution."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.kernel_ridge import KernelRidge
from sklearn.utils.validation import check_is_fitted

from voxelbridge import literature
from voxelbridge.core.checkpoints import CheckpointError, read_checkpoint
from voxelbridge.core.paths import DATA_DIRECTORY
from voxelbridge.literature.grid import find_nearest_voxels
from voxelbridge.literature.models.text2map import components, estimator
from voxelbridge.literature.models.text2map.components import MapPCA

TRAIN, VALIDATION, TEST = literature.simulate_corpus(500).split()
MAPS = TRAIN.maps()


def fit_model(texts=TRAIN.titles, maps=MAPS, **settings):
    return literature.Text2Map("smoke", settings=settings).fit(texts, maps)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VOXELBRIDGE_CACHE", str(tmp_path_factory.mktemp("cache")))
        return fit_model(side_tilt=0)


def assert_finds_planted_peaks(fitted):
    for topic in literature.TOPICS.values():
        [specific] = fitted.predict_maps(topic.phrases[0]) - fitted.get_mean_map()
        top = literature.voxel_coordinates()[specific.argmax()]
        assert np.linalg.norm(np.subtract(topic.centres_mm, top), axis=1).min() < 8, topic


def assert_unfitted(model, path):
    for call in (
        lambda: check_is_fitted(model),
        lambda: model.predict("pain"),
        lambda: model.save(path),
        lambda: model.predict_with_uncertainty(["pain"]),
        lambda: model.compute_standard_error(np.ones(80)),
        lambda: model.find_similar_studies(["pain"], 1),
        lambda: model.count_known_words(["pain"]),
        model.build_term_index,
        model.get_mean_map,
        model.get_encoder,
    ):
        with pytest.raises(NotFittedError):
            call()
    assert not path.exists()


def test_fit_finds_planted_peaks_and_beats_mean_map(model):
    assert_finds_planted_peaks(model)
    targets, mean_map = TEST.maps(), MAPS.mean(axis=0)
    predictions = model.predict_maps(TEST.titles)
    actual = literature.score_maps(predictions, targets, mean_map).mean()
    assert actual["r"] > literature.score_mean_map(targets, mean_map)["r"].mean() + 0.1
    assert predictions.min() > 0
    assert model.predict(["pain", "music"]).shape == (40, 48, 40, 2)


def test_fit_in_blocks_approximates_one_block(model, monkeypatch):
    monkeypatch.setattr(estimator, "MAX_BLOCK_SIZE", 150)
    pair = [each.predict_maps(TEST.titles) for each in (model, fit_model(side_tilt=0))]
    assert literature.correlate_maps(*pair).mean() > 0.97


def test_fit_dual_coefficients_matches_kernel_ridge(model):
    gram = model._compute_kernel(model.examples_, model.examples_)
    targets = np.random.default_rng(0).normal(size=(len(gram), 3)).astype("f")
    reference = KernelRidge(alpha=model.settings_.penalty, kernel="precomputed").fit(gram, targets)
    np.testing.assert_allclose(
        model._fit_dual_coefficients(targets), reference.dual_coef_, atol=0.01
    )


def test_z_null_standard_deviation_at_most_one():
    null = fit_model(maps=np.random.default_rng(0).permutation(MAPS), side_tilt=0, components=300)
    answers = literature.Librarian(null, TRAIN).ask_many(TEST.titles, force=True)
    is_variable = null.pca_.voxel_std > np.quantile(null.pca_.voxel_std, 0.9)
    assert 0.5 < np.std([answer.z[is_variable] for answer in answers]) < 1.05


def test_fit_learns_additional_texts():
    other = {"pain": "reading words", "sound": "monetary gain"}
    studies = TRAIN.select(TRAIN.studies["topic"].isin(list(other)))
    lists = [[title, other[topic]] for title, topic in studies.studies[["title", "topic"]].values]
    first, second = fit_model(lists, studies.maps()).predict_maps(list(other.values()))
    pain, sound = find_nearest_voxels([literature.TOPICS[name].centres_mm[-1] for name in other])
    assert first[pain] > 2 * second[pain]
    assert second[sound] > 2 * first[sound]


@pytest.mark.parametrize(("compact", "tolerance"), [(False, 1e-6), (True, 0.05)])
def test_save_round_trip_stores_no_title(model, tmp_path, compact, tolerance):
    model.save(tmp_path / "model", compact=compact)
    before, after = (m.predict_maps(TEST.titles) for m in (model, model.load(tmp_path / "model")))
    np.testing.assert_allclose(after, before, atol=tolerance * before.max())
    assert b"memory" not in (tmp_path / "model").read_bytes()
    with pytest.raises(CheckpointError, match="holds a Text2Map"):
        literature.Text2Brain.load(tmp_path / "model")


def test_save_schema_matches_shipped_file(model, tmp_path):
    model.save(tmp_path / "model", compact=True)
    actual, expected = (
        [set(part) - {"checksum"} for part in read_checkpoint(path, "Text2Map model")]
        for path in (tmp_path / "model", DATA_DIRECTORY / "text2map.safetensors")
    )
    assert actual == expected


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
@pytest.mark.parametrize("is_refit", [False, True])
@pytest.mark.parametrize(
    ("owner", "name"), [(MapPCA, "fit"), (estimator, "_solve_ridge"), (estimator, "correlate_maps")]
)
def test_fit_interrupted_leaves_model_unfitted(owner, name, is_refit, error, monkeypatch, tmp_path):
    def raise_error(*_):
        raise error

    data = TRAIN.titles[:20], MAPS[:20], (TRAIN.titles[20:25], MAPS[20:25])
    model = literature.Text2Map("smoke", settings={"components": 4})
    if is_refit:
        model.fit(*data)
    monkeypatch.setattr(owner, name, raise_error)
    with pytest.raises(error):
        model.fit(*data)
    assert_unfitted(model, tmp_path / "model")


def test_predict_maps_without_prior(model):
    tilted, text = fit_model(), "left hand movement"
    np.testing.assert_allclose(
        tilted.predict_maps(text, use_prior=False), model.predict_maps(text), atol=1e-5
    )
    assert not np.allclose(tilted.predict_maps(text), model.predict_maps(text), atol=1e-3)


def test_find_similar_studies_ranks_own_title_first(model):
    keys, similarities = model.find_similar_studies(TRAIN.titles[:2], 3)
    np.testing.assert_array_equal(keys[:, 0], estimator.hash_texts(TRAIN.titles[:2]))
    assert similarities.shape == (2, 3)
    assert (np.diff(similarities) <= 0).all()


def test_fit_from_peaks_when_maps_exceed_memory(monkeypatch):
    corpus = literature.simulate_corpus(1500)
    maps, queries = corpus.maps(), ["pain", "reading words"]
    dense = fit_model(corpus.titles, maps).predict_maps(queries)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=maps.nbytes))
    monkeypatch.setattr(components, "MAX_FITTED_MAPS", 500)
    lazy = fit_model(corpus.titles, corpus.peaks).predict_maps(queries)
    assert literature.correlate_maps(dense, lazy).min() > 0.9


def test_fit_three_studies_without_common_terms():
    small_model = fit_model(["pain", "reading words", "auditory tones"], MAPS[:3])
    assert literature.correlate_maps(small_model.predict_maps("pain"), MAPS[:1]) > 0.5
    assert len(literature.Librarian(small_model, TRAIN).decode((0, 0, 20)).terms) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"texts": ["pain"], "maps": MAPS[:1]}, "two studies"),
        ({"maps": 0 * MAPS}, "blank"),
        ({"maps": MAPS[:5]}, "texts but 5 maps"),
        ({"sharpnes": 2}, "Did you mean 'sharpness'"),
    ],
)
def test_fit_invalid_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit_model(**arguments)


@pytest.mark.parametrize("device", [pytest.param("cuda", marks=pytest.mark.gpu)])
def test_fit_matches_cpu(device):
    corpus = literature.simulate_corpus(60)
    models = [
        literature.Text2Map("smoke", device=d).fit(corpus.titles, corpus.peaks)
        for d in ("cpu", device)
    ]
    assert literature.correlate_maps(*(model.predict_maps("pain") for model in models)) > 0.999

"""The files that release 0.3.0 stored open whole, and its interrupted fits resume.

write_format_1.py wrote format_1/ with that release. A failure here means that users' files no
longer work, so never rewrite those files to make a test pass.
"""

import gzip
import json
import shutil
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import ipywidgets
import numpy as np
import pandas as pd
import pytest
import safetensors
import safetensors.torch
import torch
import transformers

from voxelbridge import classroom, literature, vision

FORMAT_1_DIRECTORY = Path(__file__).parent / "format_1"
MANIFEST = json.loads((FORMAT_1_DIRECTORY / "manifest.json").read_bytes())
with np.load(FORMAT_1_DIRECTORY / "arrays.npz") as archive:
    ARRAYS = dict(archive)
VOXEL_STRIDE = MANIFEST["voxel_stride"]
# Fractions of the range of the expected array. Rounding differs between processors, and training
# amplifies the differences. A resumed fit that loses the optimiser state exceeds the second.
PREDICTION_TOLERANCE, TRAINING_TOLERANCE = 1e-4, 5e-4
MODEL_CLASSES = {
    "dual_vaegan_anchored": "DualVAEGAN",
    "dual_vaegan_paper": "DualVAEGAN",
    "dual_vaegan_teacher": "DualVAEGAN",
    "text2brain_frozen": "Text2Brain",
    "text2brain_fine_tuned": "Text2Brain",
    "text2brain_half": "Text2Brain",
    "text2map_plain": "Text2Map",
    "text2map_compact": "Text2Map",
}
SAVE_OPTIONS = {"text2brain_half": {"half": True}, "text2map_compact": {"compact": True}}
# Each run's number of checkpoint files at the interruption, and after the whole fit.
CHECKPOINT_COUNTS = {"anchored": (3, 3), "student": (1, 2), "frozen": (1, 1), "fine_tuned": (1, 1)}
RATER, RATER_FILE_NAME = "Zoë K", "rater-zo%C3%AB%20k.json"


@pytest.fixture(autouse=True)
def working_copy(tmp_path, monkeypatch):
    """Work in a copy of format_1/. The text models name their encoder relative to it."""
    monkeypatch.chdir(shutil.copytree(FORMAT_1_DIRECTORY, tmp_path / "format_1"))


@pytest.fixture
def stored_cache(monkeypatch):
    """Use the stored cache, and fail on any connection."""
    monkeypatch.setenv("VOXELBRIDGE_CACHE", str(Path("cache").resolve()))
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("A socket was connected."))


def assert_close(actual, expected_name, tolerance=PREDICTION_TOLERANCE):
    expected = ARRAYS[f"expected_{expected_name}"]
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=tolerance * np.ptp(expected))


def read_safetensors(path):
    with safetensors.safe_open(path, "pt") as file:
        tensors = {name: file.get_tensor(name).clone() for name in list(file.keys())}
        return tensors, json.loads(file.metadata()["voxelbridge"])


def read_cache(path):
    with closing(sqlite3.connect(path)) as database:
        return dict(database.execute("SELECT key, value FROM items"))


def read_files(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def assert_same_schema(actual_path, expected_path):
    """Compare the tensors' keys, shapes and dtypes, and the fields of the header."""

    def read_schema(path):
        tensors, header = read_safetensors(path)
        history = header.get("history", {})
        if isinstance(history, list):  # a checkpoint has a record for each epoch
            history = history[0]
        return {
            "tensors": {name: (tensor.shape, tensor.dtype) for name, tensor in tensors.items()},
            "fields": {name: type(value) for name, value in header.items()},
            "history": {k: set(v) if isinstance(v, dict) else None for k, v in history.items()},
            "identity": [header.get(name) for name in ("format", "kind", "identity", "seed")],
        }, header.get("settings", {})

    actual, actual_settings = read_schema(actual_path)
    expected, expected_settings = read_schema(expected_path)
    assert actual == expected
    assert actual_settings.items() >= expected_settings.items()  # a release may add settings


def load_model(file_stem):
    class_name = MODEL_CLASSES[file_stem]
    package = vision if class_name == "DualVAEGAN" else literature
    return getattr(package, class_name).load(f"{file_stem}.safetensors", "cpu")


def fit_model(name, **options):
    """Repeat the fit that write_format_1.py stored under `name`."""
    arguments = MANIFEST["arguments"]
    if name in ("anchored", "paper", "student", "teacher"):
        decoder = vision.DualVAEGAN(**arguments.get(name, arguments["anchored"]), **options)
        fmri, images, unpaired = ARRAYS["fmri"], ARRAYS["images"], ARRAYS["unpaired"]
        if name == "teacher":
            return decoder.fit_images(images, unpaired=unpaired)
        teacher = load_model("dual_vaegan_teacher") if name == "student" else None
        return decoder.fit(fmri, images, unpaired=unpaired, teacher=teacher)
    corpus, count = literature.read_studies("studies.csv"), MANIFEST["training_study_count"]
    targets, validation = ARRAYS["maps"][:count], (corpus.titles[count:], ARRAYS["maps"][count:])
    if name == "fine_tuned":
        targets = corpus.peaks[corpus.peaks["id"].isin(corpus.studies["id"][:count])]
    if name in ("plain", "compact"):
        model = literature.Text2Map(**arguments["text2map"])
    else:
        model = literature.Text2Brain(**arguments.get(name, arguments["frozen"]), **options)
    return model.fit(corpus.titles[:count], targets, validation)


def predict_stored_inputs(model):
    if isinstance(model, vision.DualVAEGAN):
        return model.predict(ARRAYS["fmri"])
    return model.predict_maps(MANIFEST["queries"])[:, ::VOXEL_STRIDE]


def get_model_name(file_stem):
    return file_stem.removeprefix("dual_").partition("_")[2]


@pytest.mark.parametrize("file_stem", sorted(MODEL_CLASSES.keys() - {"dual_vaegan_teacher"}))
def test_model_predictions(file_stem):
    assert_close(predict_stored_inputs(load_model(file_stem)), get_model_name(file_stem))


def test_teacher_fits_student():
    assert_close(predict_stored_inputs(fit_model("student")), "student", TRAINING_TOLERANCE)


@pytest.mark.parametrize("name", ["plain", "compact"])
def test_text2map_answer(name):
    corpus, expected = literature.read_studies("studies.csv"), MANIFEST[f"answer_{name}"]
    librarian = literature.Librarian(load_model(f"text2map_{name}"), corpus)
    answer = librarian.ask(MANIFEST["queries"][0], force=True)
    assert_close(answer.z[::VOXEL_STRIDE], f"{name}_z")
    assert answer.verdict.closeness == pytest.approx(expected["closeness"], abs=1e-4)
    assert answer.studies["title"].tolist() == expected["titles"]


@pytest.mark.parametrize("file_stem", MODEL_CLASSES)
def test_model_round_trip_loses_nothing(file_stem):
    load_model(file_stem).save("saved.safetensors", **SAVE_OPTIONS.get(file_stem, {}))
    assert_same_schema("saved.safetensors", f"{file_stem}.safetensors")
    actual_tensors, actual_header = read_safetensors("saved.safetensors")
    expected_tensors, expected_header = read_safetensors(f"{file_stem}.safetensors")
    torch.testing.assert_close(actual_tensors, expected_tensors, rtol=1e-6, atol=0)
    for field in expected_header.keys() - {"checksum", "settings"}:
        assert actual_header[field] == expected_header[field]


@pytest.mark.parametrize("file_stem", MODEL_CLASSES)
def test_new_model_schema(file_stem):
    model = fit_model(get_model_name(file_stem))
    model.save("saved.safetensors", **SAVE_OPTIONS.get(file_stem, {}))
    assert_same_schema("saved.safetensors", f"{file_stem}.safetensors")


@pytest.mark.parametrize("name", CHECKPOINT_COUNTS)
def test_interrupted_fit_resumes(name):
    directory = Path("checkpoints", name)
    stored_histories = {}
    for path in directory.iterdir():
        # On the same processor a restart would repeat the stored losses, so offset one of them.
        tensors, header = read_safetensors(path)
        header["history"][0][next(iter(header["history"][0]))] += 1000
        safetensors.torch.save_file(tensors, path, {"voxelbridge": json.dumps(header)})
        stored_histories[path] = header["history"]
    assert min(map(len, stored_histories.values())) == 1

    model = fit_model(name, checkpoint_dir=directory)

    assert (len(stored_histories), len(list(directory.iterdir()))) == CHECKPOINT_COUNTS[name]
    for path, stored_history in stored_histories.items():
        history = read_safetensors(path)[1]["history"]
        assert history[: len(stored_history)] == stored_history
        assert len(history) == (2 if isinstance(model, vision.DualVAEGAN) else 3)
    assert_close(predict_stored_inputs(model), name, TRAINING_TOLERANCE)


@pytest.mark.parametrize("name", CHECKPOINT_COUNTS)
def test_new_checkpoint_names_and_schema(name):
    fit_model(name, checkpoint_dir="new_checkpoints")
    for path in Path("checkpoints", name).iterdir():
        assert_same_schema(Path("new_checkpoints", path.name), path)


def test_cached_embeddings_are_hits(stored_cache, monkeypatch):
    model, expected_files = load_model("text2map_compact"), read_files("cache")
    monkeypatch.setattr(
        transformers.BertModel, "forward", lambda *_, **__: pytest.fail("A text was embedded.")
    )
    assert_close(model.predict_maps(MANIFEST["cached_texts"])[::16, ::VOXEL_STRIDE], "cached")
    assert read_files("cache") == expected_files


def test_new_embeddings_cache_schema(monkeypatch):
    monkeypatch.setenv("VOXELBRIDGE_CACHE", str(Path("new_cache").resolve()))
    load_model("text2map_compact").predict_maps(MANIFEST["cached_texts"])
    [path] = Path("cache", "embeddings").iterdir()
    actual, expected = read_cache(Path("new_cache", "embeddings", path.name)), read_cache(path)
    assert actual.keys() == expected.keys()
    for key, value in expected.items():
        embeddings = np.frombuffer(actual[key], "<f4"), np.frombuffer(value, "<f4")
        np.testing.assert_allclose(*embeddings, atol=1e-4)


def build_prompts():
    return [literature.Prompt(*fields) for fields in MANIFEST["prompts"]]


def build_cached_chat():
    return literature.ChatModel("scripted", MANIFEST["endpoint"], max_requests=0)


def test_cached_replies_are_hits(stored_cache):
    replies = build_cached_chat().reply(build_prompts())
    assert [[reply.text, reply.ending] for reply in replies] == MANIFEST["replies"]
    assert [reply.ending for reply in replies] == ["complete", "cut off", "refused"]


def test_new_replies_cache_schema(monkeypatch):
    monkeypatch.setenv("VOXELBRIDGE_CACHE", str(Path("new_cache").resolve()))
    replies = literature.ChatModel("toy").reply(build_prompts())
    actual = read_cache("new_cache/replies.sqlite")
    assert len(actual) == len(replies)
    assert actual.keys() <= read_cache("cache/replies.sqlite").keys()
    expected_values = sorted([reply.text, reply.ending] for reply in replies)
    assert sorted(map(json.loads, actual.values())) == expected_values


def test_chataug_texts_open():
    texts = literature.AugmentedTexts.load("chataug.json.gz")
    assert texts.table.to_dict("list") == MANIFEST["chataug_table"]
    assert (
        texts.recipe == json.loads(gzip.decompress(Path("chataug.json.gz").read_bytes()))["recipe"]
    )
    studies, table = texts.complete(literature.read_studies("chataug_studies.csv"))
    assert [row[0] for row in literature.training_order(table)] == studies.titles
    assert len(studies.titles) == 1  # the other study has a dropped text


@pytest.mark.parametrize("extends_file", [False, True])
def test_chataug_rebuilds_file_without_requests(extends_file, stored_cache):
    start_from = None
    if extends_file:
        start_from = literature.AugmentedTexts.load("chataug.json.gz")
        shutil.rmtree("cache")
    corpus = literature.read_studies("chataug_studies.csv")
    texts = literature.augment(
        corpus, build_cached_chat(), encoder="encoder", start_from=start_from
    )
    texts.save("saved.json.gz")
    actual, expected = (
        json.loads(gzip.decompress(Path(name).read_bytes()))
        for name in ("saved.json.gz", "chataug.json.gz")
    )
    assert actual == expected


def test_pool_ratings():
    actual = classroom.pool_ratings("rating_files").to_dict("index")
    assert actual.keys() == MANIFEST["pooled_ratings"].keys()
    for method, expected in MANIFEST["pooled_ratings"].items():
        for column in "raters", "answers", "models":
            assert actual[method][column] == expected[column]
        mean, *bounds = actual[method]["Hum-Com"]
        assert mean == pytest.approx(expected["Hum-Com"][0])
        # The bounds are bootstrapped, and NumPy may change a generator's stream.
        assert bounds == pytest.approx(expected["Hum-Com"][1:], abs=0.1)


def iterate_widgets(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from iterate_widgets(child)


def read_ratings(directory):
    content = json.loads(Path(directory, RATER_FILE_NAME).read_bytes())
    for answer in content["answers"]:
        answer.pop("rater", None)  # a redundant copy, which 0.3.0 adds to all answers but the last
    return content


def answer_questions(directory, sides):
    images = ARRAYS["images"]
    recording = vision.Recording.from_arrays(ARRAYS["fmri"], images, name="patterns")
    root = classroom.RatingWidget({"exact": images, "inverted": 1 - images}, recording, directory)
    widgets = list(iterate_widgets(root))
    [text_box] = [widget for widget in widgets if isinstance(widget, ipywidgets.Text)]
    buttons = {w.description: w for w in widgets if isinstance(w, ipywidgets.Button)}
    text_box.value = RATER
    for description in "Start", *sides:
        buttons[description].click()
    return read_ratings(directory)


def test_rater_resumes():
    expected = read_ratings("rating_files")
    expected["answers"].append(MANIFEST["next_answer"])
    assert answer_questions("rating_files", ["Left"]) == expected
    assert len(list(Path("rating_files").iterdir())) == 2


def test_new_ratings_file_equals_stored_file():
    expected = read_ratings("rating_files")
    assert answer_questions("new_ratings", ["Right", "Left"] * 5) == expected


@pytest.mark.slow
def test_sweep_keeps_stored_run_and_results_schema(run_command):
    """A run's directory name hashes the version, so a later release reruns beside it."""
    [stored_path] = Path("sweep").glob("*/*.json")
    stored_files = read_files(stored_path.parent)
    columns = {name: set(pd.read_csv(f"sweep/{name}.csv")) for name in ("scores", "runs")}

    status, output = run_command(MANIFEST["sweep_arguments"])

    assert status == 0, output
    assert read_files(stored_path.parent) == stored_files
    assert {name: set(pd.read_csv(f"sweep/{name}.csv")) for name in columns} == columns
    [new_path] = set(Path("sweep").glob(f"*/{stored_path.name}")) - {stored_path}
    actual, expected = json.loads(new_path.read_bytes()), json.loads(stored_files[stored_path])
    assert {k: type(v) for k, v in actual.items()} == {k: type(v) for k, v in expected.items()}
    assert actual["format"] == expected["format"]
    for field in "parameters", "versions":
        assert actual[field].keys() >= expected[field].keys()
    rows = [row for table in actual["scores"].values() for row in table.values()]
    assert {key for row in rows for cell in row.values() for key in cell} == {"mean", "low", "high"}

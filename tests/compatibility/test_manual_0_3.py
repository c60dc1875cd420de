"""The names, settings, commands and examples in the manual of release 0.3.0 still work."""

import ast
import importlib.util
import inspect
import json
import pkgutil
import re
import shlex
import subprocess
import tomllib
from functools import reduce
from pathlib import Path

import nbformat
import nibabel
import numpy as np
import pandas as pd
import papermill
import pytest
import transformers

from voxelbridge import literature, vision

REPOSITORY_ROOT = Path(__file__).parents[2]
MANUAL = tomllib.loads(Path(__file__).with_name("manual_0_3.toml").read_text("utf-8"))
VOXEL_COUNT = 29_398
LESSONS = [
    "00_start_here",
    "01_explore_fmri",
    "02_linear_decoders",
    "03_dual_encoder",
    "04_three_stage_training",
    "05_visual_areas",
    "06_evaluate_reconstructions",
    "07_explore_literature",
    "08_text2brain",
    "09_chataug",
    "10_text2semantics",
    "11_evaluate_maps",
    "12_your_own_question",
]
# name: (the lessons that have it, its default, another value)
LESSON_PARAMETERS = {
    "profile": (range(13), "quick", "paper"),
    "dataset": (range(13), "auto", "simulated"),
    "recording": ([0, 12], "auto", "figures"),
    "corpus": ([0, 12], "auto", "neuroquery"),
    "question": ([0, 12], "listening to music", "working memory"),
    "seed": (range(13), 0, 1),
    "subject": ([*range(7), 12], 1, 2),
    "area": ([*range(5), 6, 12], "VC", "V1"),
    "areas": ([5], "auto", "V1,V4"),
    "voxels_per_area": ([5], 0, 50),
    "recipe": (range(3, 7), "auto", "anchored"),
    "settings": ([*range(3, 7), 8], {}, {"batch_size": 4}),
    "device": ([0, *range(3, 7), *range(8, 13)], "auto", "cpu"),
    "checkpoint_dir": ([*range(3, 7), *range(8, 12)], None, "checkpoints"),
    "recompute": ([6, *range(8, 12)], False, True),
    "ratings_dir": ([6], "ratings", "class_ratings"),
    "text_model": (range(9, 12), "text2brain", "text2map"),
    "chat_model": (range(9, 12), "auto", "llama3.2"),
    "endpoint": (range(9, 12), None, "http://localhost:11434/v1"),
    "max_requests": (range(9, 12), 1000, 0),
    "train_studies": ([9, 11], 0, 2),
    "test_studies": (range(9, 12), 0, 2),
    "search": ([10, 11], "keywords", "embeddings"),
    "rounds": ([10, 11], 2, 1),
    "neuroquery": ([11], "recorded", "refit"),
}
COMMAND_OPTIONS = {
    "lab": [],
    "run": ["--profile", "-p", "--out"],
    "sweep": ["-g", "-p", "--out", "--scheduler"],
    "init": ["--student", "--grading"],
    "stamp": [],
    "fetch": ["--to"],
    "query": ["-o", "-z", "--report", "--versus", "--figure", "--force", "--file"],
    "decode": [],
    "augment": ["--studies", "--model", "--endpoint", "--max-requests"],
}
QUERY_EXAMPLES = [
    'query "working memory" -o map.nii.gz -z specific.nii.gz --report answer.html',
    'query "face perception" --versus "scene perception" --figure contrast.png',
    "decode specific.nii.gz",
    "decode 42 -50 -20",
    "query --file queries.txt -o maps --force",
]


class Intercepted(BaseException):
    """Stops a command where it would start a process. Its `args` describe that process."""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def resolve_name(dotted_name):
    return pkgutil.resolve_name(f"voxelbridge.{dotted_name}")


# Names and settings


@pytest.mark.parametrize("name", MANUAL["names"])
def test_name_exists(name):
    package, *attributes = name.split(".")
    assert reduce(getattr, attributes, resolve_name(package)) is not None


@pytest.mark.parametrize("name", MANUAL["signatures"])
def test_signature_accepts_released_calls(name):
    expected = inspect.signature(eval(f"lambda {MANUAL['signatures'][name]}: None")).parameters
    signature = inspect.signature(resolve_name(name))
    signature = signature.replace(
        parameters=[p for p in signature.parameters.values() if p.name != "self"]
    )
    positional = [p.name for p in expected.values() if p.kind == p.POSITIONAL_OR_KEYWORD]
    assert list(signature.bind(*positional).arguments) == positional
    signature.bind(**dict.fromkeys(expected))
    for parameter in expected.values():
        actual_default = signature.parameters[parameter.name].default
        if parameter.default is ...:
            assert actual_default is not parameter.empty
        elif parameter.default is not parameter.empty:
            assert actual_default == parameter.default


def test_wrong_answer_exception_exists():
    sources = (REPOSITORY_ROOT / "lib").rglob("*.py")
    assert any("class WrongAnswer(" in path.read_text("utf-8") for path in sources)


@pytest.mark.parametrize("profile", ["smoke", "quick", "paper"])
def test_network_settings_accept_every_field(profile):
    changes = MANUAL["settings"]
    results = [("Text2Brain", literature.text2brain_settings(profile, changes["Text2Brain"]))]
    for recipe in "auto", "anchored", "paper":
        settings = vision.dual_vaegan_settings(profile, recipe, changes["DualVAEGAN"])
        assert type(settings).__name__ == "DualVAEGANSettings"
        results.append(("DualVAEGAN", settings))
    for model_name, settings in results:
        actual = {field: getattr(settings, field) for field in changes[model_name]}
        assert json.loads(json.dumps(actual)) == changes[model_name]


@pytest.mark.parametrize(
    "name",
    [
        "full model",
        "no adversary",
        "no variational term",
        "no staging",
        "no collages",
        "no linear start",
        "no teacher",
    ],
)
def test_ablation_name_is_accepted(name):
    assert name in vision.ABLATIONS
    assert isinstance(vision.ablated(vision.DualVAEGAN(), name), vision.DualVAEGAN)


# Data, attributes and columns


def test_load_recording_simulated():
    recording = vision.load_recording("simulated", subject=2, area="lvc")
    assert len(recording.fmri) == len(recording.images) == 80
    assert len(recording.folds("unseen")) == 5
    assert recording.folds("seen")


@pytest.mark.parametrize(
    "dataset",
    [
        *("auto", "figures", "miyawaki", "miyawaki-areas", "digits", "characters", "god"),
        *(f"simulated:{kind}" for kind in ("digits", "letters", "scenes", "photos")),
    ],
)
def test_dataset_name_is_accepted(dataset, intercept_lesson):
    assert intercept_lesson(["run", "02", "-p", "dataset", dataset])[1]["dataset"] == dataset


def test_load_recording_npz_array_names():
    generator = np.random.default_rng(0)
    np.savez(
        "recording.npz",
        fmri=generator.normal(size=(6, 5)),
        images=generator.integers(256, size=(6, 8, 8)),
        stimuli=list("abcdef"),
        kinds=["noise"] * 6,
        is_test=np.arange(6) >= 4,
        area_V1=[0, 1, 2],
        unpaired=generator.random((2, 8, 8)),
    )
    recording = vision.load_recording("recording.npz", area="V1")
    assert recording.fmri.shape == (6, 3)
    [(train, test)] = recording.folds()
    assert (train.tolist(), test.tolist()) == ([0, 1, 2, 3], [4, 5])


@pytest.mark.parametrize(
    "name",
    [
        "MeanImage",
        "NearestImage",
        "RidgeDecoder",
        "MultiscaleSparseDecoder",
        "RegularisedCCA",
        "ReceptiveFieldDecoder",
    ],
)
def test_baseline_decoder_fits_and_scores(name):
    recording = vision.load_recording("simulated", area="V1")
    train, test = recording.folds("unseen")[0]
    decoder = getattr(vision, name)().fit(recording.fmri[train], recording.images[train])
    scores = vision.score_images(decoder.predict(recording.fmri[test]), recording.images[test])
    assert {"PCC", "SSIM", "Pix-Com"} <= set(scores.mean().index)


def test_read_studies_attributes():
    Path("studies.csv").write_text("id,title,x,y,z,space\n1,Pain,40,-20,10,TAL\n", "utf-8")
    corpus = literature.read_studies("studies.csv")
    assert {"id", "title"} <= set(corpus.studies)
    assert {"id", "x", "y", "z"} <= set(corpus.peaks)
    assert "Talairach" in str(corpus.report)
    assert corpus.titles == ["Pain"]
    maps = literature.peaks_to_maps(corpus.peaks)
    assert maps.shape == (1, VOXEL_COUNT)
    for actual in corpus.maps(), corpus.targets(), corpus.weighted_maps(np.ones((1, 1))):
        np.testing.assert_allclose(actual, maps)
    np.testing.assert_allclose(corpus.mean_map(), maps[0])


def test_text2map_settings_and_answer_attributes():
    corpus = literature.simulate_corpus(60)
    settings = MANUAL["settings"]["Text2Map"] | {"least_closeness": -1, "side_tilt": 0}
    model = literature.Text2Map(settings=settings).fit(corpus.titles, corpus.peaks)
    assert model.predict(["pain", "faces"]).shape[3] == 2
    librarian = literature.Librarian(model, corpus)

    answer, unreadable = librarian.ask_many(["painful heat", "qzxv wkjq"])
    assert (answer.verdict.label, unreadable.verdict.label) == ("covered", "unreadable")
    assert -1 <= answer.verdict.closeness <= 1
    assert "qzxv" in " ".join(unreadable.verdict.notes)
    assert "Unreadable" in unreadable.summary()
    assert answer.values.shape == answer.z.shape == (VOXEL_COUNT,)
    assert answer.image.shape == answer.z_image.shape
    for table in answer.clusters, answer.studies, answer.words:
        assert isinstance(table, pd.DataFrame)
    assert answer.missing  # the atlas is not in the empty cache
    assert librarian.ask("qzxv wkjq", force=True).values.shape == (VOXEL_COUNT,)
    assert librarian.ask("pain", versus="faces").z.shape == (VOXEL_COUNT,)


@pytest.mark.parametrize(("search", "rounds"), [("keywords", 2), ("embeddings", 0)])
def test_text2semantics_attributes(search, rounds):
    titles, chat = literature.simulate_corpus(60).titles, literature.ChatModel("toy")
    refiner = literature.Text2Semantics(titles, chat, rounds=rounds, search=search, encoder="toy")
    [result] = refiner.refine_many(["painful heat"])
    assert result.query == refiner.refine("painful heat").query
    assert isinstance(result.table(), pd.DataFrame)


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        ("HuggingFaceTB/SmolLM2-1.7B-Instruct",),
        ("llama3.2", "http://localhost:11434/v1"),
        ("gpt-3.5-turbo", "https://api.openai.com/v1"),
        ("toy",),
    ],
)
def test_chat_model_arguments_are_accepted(arguments):
    literature.ChatModel(*arguments, max_requests=0, precision="float32")  # loads and sends nothing


def test_shipped_texts_attributes():
    texts = literature.AugmentedTexts.load()
    assert {"model", "prompts"} <= texts.recipe.keys()
    assert texts.table["id"].nunique() >= 2300


def test_shipped_dual_vaegan_opens():
    decoder = vision.DualVAEGAN.load(REPOSITORY_ROOT / "data" / "dual_vaegan.safetensors")
    assert isinstance(decoder, vision.DualVAEGAN)


# Lessons and commands


@pytest.fixture
def intercept_lesson(run_command, monkeypatch):
    """Return a function that gives the first lesson of a command, and its parameters."""

    def intercept_notebook(input_path, output_path, parameters=None, **_):
        raise Intercepted(Path(input_path).stem, parameters)

    def run_until_lesson(arguments):
        with pytest.raises(Intercepted) as interception:
            pytest.fail(f"No lesson was started: {run_command(arguments)}")
        return interception.value.args

    monkeypatch.setattr(papermill, "execute_notebook", intercept_notebook)
    return run_until_lesson


@pytest.mark.parametrize("lesson", LESSONS)
def test_lesson_parameters(lesson, intercept_lesson):
    rows = {name: row for name, row in LESSON_PARAMETERS.items() if int(lesson[:2]) in row[0]}
    cells = nbformat.read(REPOSITORY_ROOT / "notebooks" / f"{lesson}.ipynb", 4).cells
    [source] = [cell.source for cell in cells if "parameters" in cell.metadata.get("tags", [])]
    defaults = {}
    exec(source, {}, defaults)
    assert defaults.items() >= {name: default for name, (_, default, _) in rows.items()}.items()

    expected = {name: value for name, (_, _, value) in rows.items()}
    arguments = ["run", lesson[:2]]
    for name, value in expected.items():
        arguments += ["-p", name, value if isinstance(value, str) else json.dumps(value)]
    assert intercept_lesson(arguments) == (lesson, expected)


@pytest.mark.parametrize("command", COMMAND_OPTIONS)
def test_command_help_lists_options(command, run_command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    status, output = run_command([command, "--help"])
    assert status == 0
    options = re.findall(r"(?<![\w-])--?[\w-]+", re.sub(r"\x1b\[[\d;]*m", "", output))
    assert set(options) >= set(COMMAND_OPTIONS[command])
    assert command in run_command(["--help"])[1]


def test_course_script_lists_commands():
    usage = ast.get_docstring(ast.parse((REPOSITORY_ROOT / "course.py").read_text("utf-8")))
    assert set(re.findall(r"[\w-]+", usage)) >= {*COMMAND_OPTIONS, "test", "--full", "site"}


@pytest.mark.parametrize(
    ("command", "first_lesson", "parameters"),
    [
        ("run", "00", {}),
        ("run 00 10", "00", {}),
        ("run 02 -p dataset recording.npz", "02", {"dataset": "recording.npz"}),
        ("run 02 --profile smoke --out results", "02", {"profile": "smoke"}),
        (
            """run 04 -p seed 1 -p settings '{"latent": 16}'""",
            "04",
            {"seed": 1, "settings": {"latent": 16}},
        ),
        ("run 01 02 05 -p dataset simulated:scenes", "01", {"dataset": "simulated:scenes"}),
        (
            "run 09 10 11 -p chat_model llama3.2 -p endpoint http://localhost:11434/v1",
            "09",
            {"chat_model": "llama3.2", "endpoint": "http://localhost:11434/v1"},
        ),
        ("run 11 -p neuroquery released", "11", {"neuroquery": "released"}),
    ],
)
def test_run_example_is_parsed(command, first_lesson, parameters, intercept_lesson):
    Path("recording.npz").touch()
    assert intercept_lesson(shlex.split(command)) == (LESSONS[int(first_lesson)], parameters)


@pytest.mark.slow
def test_run_example_leaves_documented_files(run_command):
    command = """run 04 -p seed 1 -p settings '{"latent": 16}' --profile smoke"""
    status, output = run_command(shlex.split(command))
    assert status == 0, output
    [directory] = Path("runs").iterdir()
    expected = {"index.html", *(f"{LESSONS[4]}.{suffix}" for suffix in ("ipynb", "html", "json"))}
    assert {path.name for path in directory.iterdir()} >= expected
    results = json.loads((directory / f"{LESSONS[4]}.json").read_bytes())
    assert results.keys() >= {
        *("format", "data", "simulated", "parameters", "versions"),
        *("scores", "claims", "seconds", "error"),
    }


@pytest.mark.parametrize("scheduler", [None, "tcp://HOST:8786"])
def test_sweep_example_is_parsed(scheduler, run_command, monkeypatch):
    distributed = pytest.importorskip("distributed")

    def intercept_cluster(address=None, **_):
        raise Intercepted(address)

    monkeypatch.setattr(distributed, "LocalCluster", intercept_cluster)
    monkeypatch.setattr(distributed, "Client", intercept_cluster)
    command = "sweep 02 -p dataset simulated -g subject 1 2 -g area V1 V4 -g seed 0 1 --out sweeps"
    with pytest.raises(Intercepted) as interception:
        run_command(command.split() + (["--scheduler", scheduler] if scheduler else []))
    assert interception.value.args == (scheduler,)
    runs = pd.read_csv("sweeps/runs.csv")
    assert len(runs.drop_duplicates(["subject", "area", "seed"])) == 8
    assert set(runs["dataset"]) == {"simulated"}


def test_init_and_stamp_examples(run_command):
    assert run_command(["init", "handout", "--student"])[0] == 0
    assert {path.stem for path in Path("handout").glob("*.ipynb")} >= set(LESSONS)
    assert "BEGIN SOLUTION" not in Path("handout/01_explore_fmri.ipynb").read_text("utf-8")

    Path("notebooks").mkdir()
    lesson_path = Path("handout/01_explore_fmri.ipynb").rename("notebooks/01_explore_fmri.ipynb")
    for arguments in ["REPO"], ["REPO@BRANCH", "notebooks"]:
        address = f"https://github.com/OWNER/{arguments[0]}"
        assert run_command(["stamp", address, *arguments[1:]])[0] == 0
        cells = nbformat.read(lesson_path, 4).cells
        setup = next(cell.source for cell in cells if cell.cell_type == "code")
        assert f'SOURCE = "git+{address}"' in setup
        assert "KEEP_ON_DRIVE = " in setup


def test_init_grading_example(run_command):
    assert run_command(["init", "class", "--grading"])[0] == 0
    assert Path("class/source/01_explore_fmri/01_explore_fmri.ipynb").is_file()


@pytest.mark.skipif(not importlib.util.find_spec("jupyterlab"), reason="needs the lab extra")
def test_lab_example_passes_options(run_command, monkeypatch):
    def intercept_process(arguments, cwd=None, **_):
        raise Intercepted(arguments[-1], Path(cwd).name)

    Path("handout").mkdir()
    monkeypatch.setattr(subprocess, "Popen", intercept_process)
    with pytest.raises(Intercepted) as interception:
        run_command(["lab", "handout", "--no-browser"])
    assert interception.value.args == ("--no-browser", "handout")


@pytest.mark.parametrize(
    "command",
    [
        "fetch",
        "fetch --to kit/data",
        "fetch figures miyawaki neuroquery neuroquery-terms hcp harvard-oxford",
        "augment texts.json.gz",
        "augment texts.json.gz --studies 2 --model toy --max-requests 1",
    ],
)
def test_data_command_is_parsed(command, run_command):
    """With no data, the command gets as far as the download. A usage error has status 2."""
    status, output = run_command(command.split())
    assert status == 1
    assert "VOXELBRIDGE_MIRROR" in output


@pytest.mark.parametrize("command", QUERY_EXAMPLES)
def test_query_example_is_parsed(command, run_command, monkeypatch):
    def refuse_loading(*_, **__):
        raise OSError("This test loads no model.")

    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", refuse_loading)
    Path("queries.txt").write_text("pain\n", "utf-8")
    literature.maps_to_image(np.ones(VOXEL_COUNT)).to_filename("specific.nii.gz")
    status, output = run_command(shlex.split(command))
    # Status 0 means that an earlier test has loaded the shipped model, which is kept in memory.
    assert status == 0 or "Could not load the text encoder" in output


@pytest.mark.real_data
@pytest.mark.real_model
def test_query_examples(run_command):
    Path("queries.txt").write_text("pain\n", "utf-8")
    for command in QUERY_EXAMPLES:
        status, output = run_command(shlex.split(command))
        assert status == 0, output
    for name in "map.nii.gz", "specific.nii.gz", "answer.html", "contrast.png", "maps/answers.csv":
        assert Path(name).is_file()


# The Python examples, verbatim up to the blank line before the assertions


@pytest.mark.real_data
@pytest.mark.real_model
def test_ask_example():
    answer = literature.ask("working memory")  # or ask("faces", versus="houses")
    print(answer.verdict, answer.clusters, answer.studies, answer.words, sep="\n")
    answer.z_image.to_filename("specific.nii.gz")
    literature.write_report(answer, "answer.html")
    print(literature.decode("specific.nii.gz"))

    assert answer.verdict.label == "covered"
    assert len(answer.studies) == 10
    assert "working memory" in Path("answer.html").read_text("utf-8")
    # "houses" is not covered, so the example's contrast has a map only with force.
    assert literature.ask("faces", versus="houses", force=True).z.shape == (VOXEL_COUNT,)


@pytest.mark.real_model
@pytest.mark.slow
def test_own_literature_example(capsys):
    corpus = literature.load_corpus("simulated")  # or literature.read_studies(your_path)
    model = literature.Text2Map().fit(corpus.titles, corpus.maps())
    print(literature.Librarian(model, corpus).ask("pain").summary())

    assert "Covered" in capsys.readouterr().out


@pytest.mark.real_data
@pytest.mark.real_model
@pytest.mark.slow
def test_text2semantics_example():
    result = literature.Text2Semantics().refine("why does it hurt when I burn my finger")
    print(result.query, result.table(), sep="\n")
    image = literature.load_model("text2brain").predict(result.query)

    assert image.shape[3] == 1


@pytest.mark.real_data
@pytest.mark.real_model
def test_chataug_training_example():
    train, validation, _ = literature.load_corpus("neuroquery").split()
    studies, written = literature.AugmentedTexts.load().complete(train)  # or .load("texts.json.gz")
    model = literature.Text2Brain(settings={"epochs": 1})
    # The manual fits all the studies, which takes minutes. The slices are the only change.
    model.fit(
        literature.training_order(written)[:8],
        studies.maps()[:8],
        (validation.titles[:8], validation.maps()[:8]),
    )

    assert np.isfinite(model.predict_maps(["pain"])).all()


@pytest.mark.real_data
def test_dual_vaegan_example():
    recording = vision.load_recording("figures")
    train, test = recording.folds("unseen")[0]
    decoder = vision.DualVAEGAN(profile="quick", seed=0)
    decoder.fit(recording.fmri[train], recording.images[train])
    drawn = decoder.predict(recording.fmri[test])
    print(vision.score_images(drawn, recording.images[test]).mean())

    assert drawn.shape == recording.images[test].shape
    assert vision.score_images(drawn, recording.images[test]).mean()["PCC"] > 0.6


@pytest.mark.real_model
def test_load_model_example():
    model = literature.load_model()  # Text2Map; "text2brain" is the paper's network
    model.predict(["working memory", "pain"]).to_filename("maps.nii.gz")  # a volume for each text

    assert nibabel.load("maps.nii.gz").shape[3] == 2

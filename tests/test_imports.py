"""What importing the package loads, changes and exports. import-linter checks the layers."""

import ast
import importlib
import inspect
import re
import subprocess
import sys

import nbformat
import pytest

from voxelbridge.core.paths import DOCS_DIRECTORY, NOTEBOOK_DIRECTORY, ROOT

PACKAGES = ["vision", "literature", "classroom"]
DROP_IN_LAYERS = ("Convolution", "TransposedConvolution")  # whose signatures PyTorch documents
MANUAL = (DOCS_DIRECTORY / "api.md").read_text("utf-8")


def run_python(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True)


def list_own_members(owner, module_name):
    members = [member for name, member in vars(owner).items() if not name.startswith("_")]
    members = [getattr(member, "__func__", member) for member in members]
    defined = [m for m in members if inspect.isfunction(m) or inspect.isclass(m)]
    return [member for member in defined if member.__module__ == module_name]


def list_exported_callables():
    packages = [importlib.import_module(f"voxelbridge.{name}") for name in PACKAGES]
    pending = [getattr(package, name) for package in packages for name in package.__all__]
    pending += [importlib.import_module(f"voxelbridge.{name}") for name in ("intervals", "plots")]
    while pending:
        member = pending.pop()
        if inspect.ismodule(member):
            pending += list_own_members(member, member.__name__)
        elif inspect.isclass(member):
            pending += list_own_members(member, member.__module__)
        if callable(member):
            yield member


@pytest.mark.parametrize(
    ("code", "excluded"),
    [
        ("from voxelbridge import classroom, cli, literature, vision", {"torch", "transformers"}),
        (
            "from voxelbridge import literature as l, vision as v; l.Text2Brain, v.DualVAEGAN",
            {"nilearn"},
        ),
        ("from voxelbridge import vision; vision.load_recording('simulated')", {"h5py"}),
    ],
)
def test_import_defers_heavy_libraries(code, excluded):
    assert not excluded & set(run_python(f"{code}; import sys; print(*sys.modules)").split())


def test_import_and_model_loading_keep_process_state(tmp_path):
    code = f"""
import gc, logging, os, random, warnings
import matplotlib, numpy, pandas, sklearn.linear_model, torch, transformers
transformers.BertModel, transformers.AutoModel

def get_state():
    return (
        dict(os.environ), gc.get_threshold(), logging.root.handlers[:], logging.root.level,
        random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist(),
        torch.get_num_threads(), transformers.utils.logging.is_progress_bar_enabled(),
        dict(dict.items(matplotlib.rcParams)),
    )

before = get_state()
from voxelbridge import classroom, literature, vision
toy = literature.TextEncoder("toy")
for part in toy.tokenizer, toy.transformer:
    part.save_pretrained({str(tmp_path)!r})
literature.TextEncoder({str(tmp_path)!r})
vision.DualVAEGAN.load({str(ROOT / "data/dual_vaegan.safetensors")!r})
print([index for index, pair in enumerate(zip(before, get_state())) if pair[0] != pair[1]])
"""
    assert run_python(code).strip() == "[]"


def test_library_never_loads_a_pickle():
    for file in (ROOT / "lib").rglob("*.py"):
        pattern = r"import pickle|torch\.load|joblib|allow_pickle=True"
        assert not re.search(pattern, file.read_text("utf-8")), file


@pytest.mark.parametrize("package_name", PACKAGES)
def test_exported_names_are_in_the_manual(package_name):
    package = importlib.import_module(f"voxelbridge.{package_name}")
    assert all(getattr(package, name) is not None for name in package.__all__)
    assert [name for name in package.__all__ if f"`{name}`" not in MANUAL] == []


def test_exported_callables_document_every_parameter():
    undocumented = []
    for member in list_exported_callables():
        if inspect.isclass(member) and issubclass(member, Exception):
            continue
        if member.__qualname__.partition(".")[0] in DROP_IN_LAYERS:
            continue
        fields = re.findall(r"^([\w*, ]+?)(?: :.*)?$", inspect.getdoc(member) or "", re.M)
        documented = {name.strip(" *") for field in fields for name in field.split(",")}
        missing = set(inspect.signature(member).parameters) - documented - {"self", "cls"}
        undocumented += [f"{member.__qualname__}({name})" for name in sorted(missing)]
    assert undocumented == []


@pytest.mark.parametrize("file", sorted(NOTEBOOK_DIRECTORY.glob("*.ipynb")), ids=lambda f: f.stem)
def test_lesson_imports_only_documented_names(file):
    code = "\n".join(c.source for c in nbformat.read(file, 4).cells if c.cell_type == "code")
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("voxelbridge"):
            package, *path = [*node.module.split(".")[1:], node.names[0].name]
            assert package in (*PACKAGES, "intervals", "plots"), node.module
            if package in PACKAGES and path:
                assert path[0] in importlib.import_module(f"voxelbridge.{package}").__all__

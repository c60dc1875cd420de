"""course.py's choice of what to install, and the files that declare and pin it."""

import ast
import importlib.metadata
import importlib.util
import re
import subprocess
import sys
import tomllib
from types import SimpleNamespace

import nbformat
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from voxelbridge.core.paths import NOTEBOOK_DIRECTORY, ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def parse_requirements(lines):
    requirements = [Requirement(line) for line in lines if not line.startswith("#")]
    applicable = [each for each in requirements if not each.marker or each.marker.evaluate()]
    return {canonicalize_name(requirement.name): requirement for requirement in applicable}


def read_requirements(name):
    return parse_requirements((ROOT / name).read_text("utf-8").splitlines())


@pytest.fixture
def course(tmp_path, monkeypatch):
    """course.py in a copy of its inputs, with each subprocess logged in `.commands`, not run."""
    for name in "course.py", "pyproject.toml", "constraints.txt", ".python-version":
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    specification = importlib.util.spec_from_file_location("course", tmp_path / "course.py")
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    module.commands, module.failing_arguments = [], set()

    def create_environment(version):
        python = module.get_executable(module.VENV)
        python.parent.mkdir(parents=True, exist_ok=True)
        python.touch()
        (module.VENV / "pyvenv.cfg").write_text(f"home = /usr\nversion_info = {version}.1\n")

    def call(command, **_):
        module.commands.append(arguments := [str(argument) for argument in command])
        if "venv" in arguments:
            create_environment(module.get_python_version())
        return int(bool(module.failing_arguments & set(arguments)))

    module.create_environment, module.install_uv = create_environment, lambda: "uv"
    module.subprocess = SimpleNamespace(call=call, DEVNULL=subprocess.DEVNULL)
    module.shutil = SimpleNamespace(which=lambda _: None)
    module.sys = SimpleNamespace(**vars(sys) | {"platform": "linux"})
    monkeypatch.delenv("UV_TORCH_BACKEND", raising=False)
    return module


def test_install_runs_once_and_again_when_pins_change(course):
    course.install_components("course")
    course.commands.clear()
    course.install_components("course")
    assert course.commands == []
    (course.ROOT / "constraints.txt").write_text("numpy==9\n")
    course.install_components("course")
    assert {command[1] for command in course.commands} == {"pip"}


def test_install_rebuilds_an_environment_of_another_python(course):
    course.install_components("course")
    course.create_environment("3.11")
    course.commands.clear()
    course.install_components("course")
    assert course.commands[0][1] == "venv"
    assert "--clear" in course.commands[0]
    assert course.has_required_python(course.VENV)


def test_install_survives_an_unreachable_cpu_index_but_not_a_failed_install(course):
    course.failing_arguments = {"--torch-backend", "--editable"}
    with pytest.raises(SystemExit, match="Could not install 'course'"):
        course.install_components("course")
    course.failing_arguments = {"--torch-backend"}
    course.commands.clear()
    course.install_components("course")
    assert ["--torch-backend" in command for command in course.commands] == [True, False]


def test_install_keeps_the_cuda_build_with_an_nvidia_gpu(course):
    course.shutil.which = lambda name: name
    course.install_components("course")
    assert not [command for command in course.commands if "--torch-backend" in command]


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("run", ["course"]),
        ("init mine --student", ["course"]),
        ("init class --grading", ["course", "grading"]),
        ("run 11 -p neuroquery refit", ["course", "neuroquery"]),
        ("sweep 02 -g seed 0 1", ["course", "sweep"]),
        ("test -k readers", ["course", "test"]),
        ("lint", ["lint"]),
    ],
)
def test_select_components(course, command_line, expected):
    command, *arguments = command_line.split()
    assert course.select_components(command, arguments) == expected


def test_course_script_parses_as_python_3_11():
    assert ast.parse((ROOT / "course.py").read_bytes(), feature_version=(3, 11)).body


@pytest.mark.parametrize("name", ["constraints.txt", "tests/peers/nimare-constraints.txt"])
def test_pins_are_exact_and_have_no_addresses(name):
    pins = read_requirements(name).values()
    assert {clause.operator for pin in pins for clause in pin.specifier} == {"=="}
    assert "://" not in (ROOT / name).read_text("utf-8")


def test_every_transitive_dependency_is_pinned():
    pins, pending = read_requirements("constraints.txt"), parse_requirements(["voxelbridge[lab]"])
    visited = set()
    while pending:
        name, requirement = pending.popitem()
        visited.add(str(requirement))
        for dependency in map(Requirement, importlib.metadata.requires(name) or []):
            extras, marker = {"", *requirement.extras}, dependency.marker
            is_needed = not marker or any(marker.evaluate({"extra": extra}) for extra in extras)
            if is_needed and str(dependency) not in visited:
                assert canonicalize_name(dependency.name) in pins
                assert not re.search("mypy|playwright|nimare", dependency.name)
                pending[dependency.name] = dependency
    assert len(visited) > 100


def test_every_import_is_declared():
    sources = [file.read_text("utf-8") for file in (ROOT / "lib").rglob("*.py")]
    for file in NOTEBOOK_DIRECTORY.glob("*.ipynb"):
        sources += [
            cell.source for cell in nbformat.read(file, 4).cells if cell.cell_type == "code"
        ]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [a.name for node in nodes if isinstance(node, ast.Import) for a in node.names]
    packages = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names
    optional = [line for extra in PROJECT["optional-dependencies"].values() for line in extra]
    declared = parse_requirements([*PROJECT["dependencies"], *optional]).keys()
    distributions = importlib.metadata.packages_distributions()
    for package in packages - {"voxelbridge", "google"}:  # google.colab exists only on Colab
        assert {*map(canonicalize_name, distributions.get(package, [package]))} & declared, package


def test_lower_bounds_admit_colab():
    declared, colab = parse_requirements(PROJECT["dependencies"]), "tools/colab-libraries.txt"
    assert PROJECT["requires-python"] == ">=3.13"
    for name, pin in read_requirements(colab).items():
        [clause] = pin.specifier
        assert name not in declared or clause.version.removesuffix(".*") in declared[name].specifier


@pytest.mark.parametrize(
    "file", sorted(NOTEBOOK_DIRECTORY.glob("*.ipynb")), ids=lambda file: file.name[:2]
)
def test_setup_cell_holds_every_colab_library(file):
    [cell] = [c for c in nbformat.read(file, 4).cells if "setup" in c.metadata.get("tags", [])]
    held = re.findall(r'"([\w-]+)"', "".join(re.findall(r"held \+?= .*", cell.source)))
    assert {*map(canonicalize_name, held)} == read_requirements("tools/colab-libraries.txt").keys()

"""Run, test or open the voxelbridge course. Each command installs what it needs into .venv.

python course.py lab [DIR]
python course.py run [LESSON ...] [--profile P] [-p NAME VALUE ...] [--out DIR]
python course.py test [--full]
python course.py lint
python course.py site [DIR]
python course.py install [COMPONENT ...]

init, stamp, sweep, fetch, query, decode and augment work too. Add --help to any of those.
"""

import hashlib
import importlib.util
import os
import re
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
UV_VENV = ROOT / ".venv-uv"
NIMARE_VENV = ROOT / ".venv-nimare"  # NiMARE caps nilearn and NumPy, so it cannot share .venv
MIN_PYTHON = (3, 11)
PACKAGE_COMMANDS = ("lab", "run", "init", "stamp", "sweep", "fetch", "query", "decode", "augment")
# Each component's arguments to `uv pip install`.
COMPONENTS = {
    "course": ("--editable", ".[lab]", "--group", "pip"),
    **{name: ("--editable", f".[{name}]") for name in ("grading", "neuroquery", "site", "sweep")},
    **{name: ("--group", name) for name in ("lint", "test", "full")},
    "nimare": ("nimare",),
}
PIN_FILES = {VENV: "constraints.txt", NIMARE_VENV: "tests/peers/nimare-constraints.txt"}


def get_executable(environment: Path, name: str = "python") -> Path:
    return environment / (f"Scripts/{name}.exe" if os.name == "nt" else f"bin/{name}")


def get_python_version() -> str:
    return (ROOT / ".python-version").read_text(encoding="ascii").strip()


def run_python(*arguments: str | Path, in_root: bool = False) -> int:
    """Run .venv's Python, and return its exit status."""
    command = [get_executable(VENV), *arguments]
    with subprocess.Popen(command, cwd=ROOT if in_root else None) as process:
        # Ctrl+C reaches the child too, and it decides: JupyterLab asks before it stops.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        status = process.wait()
        signal.signal(signal.SIGINT, handler)
    return status


def run_installer(*command: str | Path, action: str) -> None:
    if subprocess.call(command, cwd=ROOT, stdout=sys.stderr):
        sys.exit(f"Could not {action}; the cause is above. See docs/troubleshooting.md.")


def install_uv() -> Path:
    """Install the pinned uv into an environment of its own, and return its executable."""
    uv = get_executable(UV_VENV, "uv")
    version = re.findall(r"^uv==(\S+)", (ROOT / "constraints.txt").read_text("utf-8"), re.M)[0]
    if uv.exists() and subprocess.check_output([uv, "--version"], text=True).split()[1] == version:
        return uv
    has_pip = importlib.util.find_spec("pip") is not None
    if not (has_pip or importlib.util.find_spec("ensurepip")):  # as Debian packages Python
        if system_uv := shutil.which("uv"):
            return Path(system_uv)
        sys.exit(f"{sys.executable} has no pip. Install pip (apt install python3-pip) or uv.")
    venv.create(UV_VENV, clear=True, with_pip=not has_pip, symlinks=os.name != "nt")
    python = get_executable(UV_VENV)
    pip = (sys.executable if has_pip else python, "-m", "pip", "--python", python, "install")
    options = ("--quiet", "--disable-pip-version-check", "--only-binary", ":all:")
    run_installer(*pip, *options, f"uv=={version}", action="install uv")
    return uv


def has_required_python(environment: Path) -> bool:
    """Return whether `environment` has a working interpreter of the version in .python-version."""
    configuration = environment / "pyvenv.cfg"
    if not (get_executable(environment).exists() and configuration.exists()):
        return False
    pattern = r"^version(?:_info)? *= *(\d+\.\d+)"
    return get_python_version() in re.findall(pattern, configuration.read_text("utf-8"), re.M)


def install_cpu_torch(pip_install: tuple[str | Path, ...]) -> None:
    """Install PyTorch's CPU build if it suits this machine and its index is reachable.

    The default build on Linux adds about 3 GB of CUDA libraries. Elsewhere it has none.
    """
    if sys.platform != "linux" or shutil.which("nvidia-smi") or "UV_TORCH_BACKEND" in os.environ:
        return
    print("No NVIDIA GPU was found, so trying PyTorch's CPU build.", file=sys.stderr)
    command = (*pip_install, "--torch-backend", "cpu", "--no-deps", "torch")
    environment = os.environ | {"UV_HTTP_RETRIES": "0"}
    if subprocess.call(command, cwd=ROOT, env=environment, stderr=subprocess.DEVNULL):
        print("That build is not available, so installing the default one.", file=sys.stderr)


def install_components(*names: str) -> None:
    """Install each of `COMPONENTS` that was not completed from these pins and in this directory."""
    for name in names:
        environment = NIMARE_VENV if name == "nimare" else VENV
        pins = PIN_FILES[environment]
        inputs = b"".join((ROOT / file).read_bytes() for file in ("pyproject.toml", pins))
        digest = hashlib.sha256(inputs + os.fsencode(ROOT)).hexdigest()
        stamp = environment / f"installed-{name}.txt"
        is_usable = has_required_python(environment)
        if is_usable and stamp.exists() and stamp.read_text("ascii") == digest:
            continue
        uv, version = install_uv(), get_python_version()
        if not is_usable:
            print(f"Creating {environment} with Python {version}.", file=sys.stderr)
            options = ("--quiet", "--clear", "--relocatable", "--no-project", "--python", version)
            run_installer(uv, "venv", *options, environment, action=f"get Python {version}")
        print(f"Installing {name!r} into {environment}. This happens once.", file=sys.stderr)
        wheels_only = ("--only-binary", ":all:", "--no-binary", "voxelbridge")
        pinned = ("--constraints", pins, "--build-constraints", pins)
        pip_install = (uv, "pip", "install", "--python", environment, *wheels_only, *pinned)
        if name == "course":
            install_cpu_torch(pip_install)
        # Without bytecode, importing PyTorch takes twice as long wherever none is written.
        arguments = ("--compile-bytecode", *COMPONENTS[name])
        run_installer(*pip_install, *arguments, action=f"install {name!r}")
        stamp.write_text(digest, encoding="ascii")


def select_components(command: str, arguments: list[str]) -> list[str]:
    """Return the components that a command line needs."""
    if command == "lint":
        return ["lint"]
    if command == "install":
        return ["course", *arguments]
    if command == "test" and "--full" in arguments:
        return list(COMPONENTS)
    needed = {
        "grading": command == "init" and "--grading" in arguments,
        "neuroquery": command in ("run", "sweep") and bool({"refit", "released"} & {*arguments}),
        **{name: command == name for name in ("site", "sweep", "test")},
    }
    return ["course", *(name for name, is_needed in needed.items() if is_needed)]


def run_checks(*steps: tuple[str, ...]) -> int:
    """Run every step as a module, and return 1 if any failed."""
    failed = [" ".join(step[:2]) for step in steps if run_python("-m", *step, in_root=True)]
    if failed:
        print(f"Failed: {', '.join(failed)}.", file=sys.stderr)
    return int(bool(failed))


def run_lint() -> int:
    # import-linter finds the package in its working directory, so it need not be installed.
    options = (str(ROOT / "pyproject.toml"), "--no-cache")
    status = subprocess.call([get_executable(VENV, "lint-imports"), *options], cwd=ROOT / "lib")
    return run_checks(("ruff", "check"), ("ruff", "format", "--check")) | bool(status)


def run_tests(arguments: list[str]) -> int:
    """Run the tests. Arguments other than --full go to pytest."""
    pytest_arguments = [argument for argument in arguments if argument != "--full"]
    # A process for each core is quicker than threads. A lesson may need 4 GB, so few are used.
    os.environ["OMP_NUM_THREADS"] = "1"
    pytest = ("pytest", "--numprocesses", "auto", "--maxprocesses", "2")
    if "--full" not in arguments:
        return run_python("-m", *pytest, "--dist", "worksteal", *pytest_arguments, in_root=True)
    return run_lint() | run_checks(
        ("mypy",),
        # Without data the lessons would pass on simulated data, so a failed fetch fails the run.
        ("voxelbridge", "fetch"),
        ("voxelbridge", "fetch", "god-ids"),
        (*pytest, "-m", "not exhaustive", "--dist", "worksteal", *pytest_arguments),
        (*pytest, "--nbval-lax", "--dist", "loadfile", "notebooks"),
    )


def main(command: str = "", *others: str) -> int:
    arguments = list(others)
    if command not in (*PACKAGE_COMMANDS, "test", "lint", "site", "install"):
        print(__doc__)
        return 0 if command in ("-h", "--help") else 2
    if sys.version_info < MIN_PYTHON:
        sys.exit(f"course.py needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    if command == "install" and (unknown := set(arguments) - set(COMPONENTS)):
        sys.exit(f"Unknown component {min(unknown)!r}. Choose from: {', '.join(COMPONENTS)}.")
    install_components(*select_components(command, arguments))
    if command == "install":
        return 0
    if command == "lint":
        return run_lint()
    if command == "test":
        return run_tests(arguments)
    if command == "site":
        return run_python(ROOT / "tools" / "build_site.py", *arguments)
    return run_python("-m", "voxelbridge", command, *arguments)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Install the course as Colab would, over Colab's library versions, and run the smoke course.

python3.13 tools/colab_smoke.py    # standard library only

This is not Colab: a stand-in module makes the lessons' set-up cell take it for Colab.
"""

import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv-colab"
PYTHON = str(VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
MOCK_COLAB = "import sys, types; sys.modules['google.colab'] = types.ModuleType('google.colab')\n"


def run_pip(*arguments: str | Path) -> str:
    return subprocess.check_output([PYTHON, "-m", "pip", *map(str, arguments)], text=True)


def read_setup_cell() -> str:
    cells = json.loads((ROOT / "notebooks/00_start_here.ipynb").read_bytes())["cells"]
    return "".join(next(cell["source"] for cell in cells if cell["cell_type"] == "code"))


if __name__ == "__main__":
    if sys.version_info[:2] != (3, 13):
        sys.exit(f"Run this with Python 3.13, as Colab has, not {sys.version.split()[0]}.")
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    run_pip("uninstall", "--yes", "voxelbridge")
    run_pip("install", "--requirement", ROOT / "tools/colab-libraries.txt")
    before = set(run_pip("freeze").splitlines())
    with tempfile.TemporaryDirectory() as directory:
        run_pip("wheel", "--no-deps", "--wheel-dir", directory, ROOT)
        subprocess.run([PYTHON, "-c", MOCK_COLAB + read_setup_cell()], cwd=directory, check=True)
        if changed := before - set(run_pip("freeze").splitlines()):
            sys.exit(f"The set-up cell replaced {sorted(changed)}, so Colab would need a restart.")
    run_pip("install", "hypothesis", "nbval", "--constraint", ROOT / "tools/colab-libraries.txt")
    tests = ["tests/test_notebooks.py", "tests/literature/query"]
    os.environ["OMP_NUM_THREADS"] = "1"  # the smoke models are too small to gain from threads
    sys.exit(subprocess.call([PYTHON, "-m", "pytest", "-m", "not real_data", *tests], cwd=ROOT))

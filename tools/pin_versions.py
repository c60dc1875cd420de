"""Pin the latest release of every package that course.py installs, for every platform.

python tools/pin_versions.py    # standard library only
"""

import runpy
import subprocess
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HEADER = "# The tested versions, which course.py installs. Written by tools/pin_versions.py.\n"

if __name__ == "__main__":
    course = runpy.run_path(str(ROOT / "course.py"))
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["dependency-groups"]
    sources = {
        course["VENV"]: ["pyproject.toml", "--all-extras", *(f"--group={name}" for name in groups)],
        course["NIMARE_VENV"]: ["-"],
    }
    command = [course["install_uv"](), "pip", "compile", "--quiet", "--universal", "--no-header"]
    command += [
        "--no-annotate",
        "--only-binary=:all:",
        f"--python={course['get_python_version']()}",
    ]
    for environment, source in sources.items():
        pins = subprocess.check_output([*command, *source], input="nimare", text=True, cwd=ROOT)
        (ROOT / course["PIN_FILES"][environment]).write_text(HEADER + pins, encoding="utf-8")

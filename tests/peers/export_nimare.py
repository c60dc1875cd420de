"""Export what NiMARE reads from the files in its package. Run it with .venv-nimare's Python.

python tests/peers/export_nimare.py OUTPUT_FILE PATH ...

Each PATH is relative to the package. The output is JSON: the package's directory, and for each
PATH its table of peaks in MNI space.
"""

import json
import sys
from pathlib import Path

import nimare
from nimare.io import convert_neurosynth_to_dataset, convert_sleuth_to_dataset
from nimare.nimads import Studyset

PACKAGE = Path(nimare.__file__).parent


def read_peaks(path):
    if path.suffix == ".txt":
        return convert_sleuth_to_dataset(str(path)).coordinates
    if path.suffix == ".json":
        return Studyset(json.loads(path.read_bytes()), target="mni152_2mm").coordinates
    files = [str(next(path.glob(f"*_{kind}.tsv.gz"))) for kind in ("coordinates", "metadata")]
    return convert_neurosynth_to_dataset(*files).coordinates


if __name__ == "__main__":
    output_file, *names = sys.argv[1:]
    peaks = {n: read_peaks(PACKAGE / n)[["id", "x", "y", "z"]].to_dict("list") for n in names}
    Path(output_file).write_text(json.dumps({"package": str(PACKAGE), "peaks": peaks}), "utf-8")

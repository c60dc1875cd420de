"""Fit the shipped Text2Map to NeuroQuery's training studies, and ablate it on validation.

python tools/build_text2map.py
"""

from typing import Any

import pandas as pd

from voxelbridge import literature
from voxelbridge.core.paths import DATA_DIRECTORY
from voxelbridge.intervals import summarise
from voxelbridge.literature.models.encoder import MINILM
from voxelbridge.literature.models.loading import ABLATIONS_FILE

ABLATIONS: dict[str, dict[str, Any]] = {
    "MiniLM in place of mpnet": {"encoder": MINILM},
    "a linear kernel": {"sharpness": 0.01},
    "no shared words in the kernel": {"wording_weight": 0},
    "no abstracts": {},
    "no smoothing or mirroring": {"smoothing_mm": 0, "asymmetry": 1},
    "1,000 components in place of 240": {"components": 1000},
}

if __name__ == "__main__":
    train, validation, _ = literature.load_corpus("neuroquery").split()
    maps, validation_maps = train.maps(), validation.maps()
    terms, scores = literature.load_terms(train.studies["id"]), {}
    for name, changes in {"whole": {}, **ABLATIONS}.items():
        model = literature.Text2Map(settings=changes)
        model_terms = None if name == "no abstracts" else terms
        model.fit(train.titles, maps, (validation.titles, validation_maps), model_terms)
        if name == "whole":
            model.save(DATA_DIRECTORY / "text2map.safetensors", compact=True)
        predictions = model.predict_maps(validation.titles)
        scores[name] = literature.score_maps(predictions, validation_maps, maps.mean(axis=0))
    differences = summarise(scores, minus="whole").set_axis(list(ABLATIONS))
    cells = differences.stack()
    pd.DataFrame(cells.tolist(), cells.index).round(5).to_csv(ABLATIONS_FILE)
    print(scores["whole"].mean(), differences.map("{:.4f}".format).to_string(), sep="\n")

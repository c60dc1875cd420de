"""Time what users call, at the usual size and at ten times it. The large inputs are simulated.

python benchmarks/scale.py [JOB ...]

Each job and size gets a fresh process. The large recording needs about 12 GB.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from PIL import Image
from speed import get_peak_memory_gb, measure_seconds

from voxelbridge import literature, vision

rng = np.random.default_rng(0)


def simulate_large_corpus(count):
    base = literature.simulate_corpus(1500)
    copies = range(count // len(base))
    parts = base.studies, base.peaks
    studies, peaks = (pd.concat([t.assign(id=t["id"] + 1500 * n) for n in copies]) for t in parts)
    studies["title"] += " " + studies["id"].astype(str)
    return literature.Corpus("many", studies, peaks, simulated=True)


def simulate_trials(scale):
    images = vision.stimuli.random_strokes(1200 * scale, (32, 32), 1)
    return rng.standard_normal((len(images), 4500 * scale), dtype=np.float32), images


def time_commands(scale, directory):
    def time_command(*words):
        return measure_seconds(
            lambda: subprocess.run([sys.executable, *words], capture_output=True, check=True)
        )

    yield "import", time_command("-c", "from voxelbridge import literature, vision")
    yield "--help", time_command("-m", "voxelbridge", "--help")
    yield "import transformers' model", time_command("-c", "from transformers import MPNetModel")
    yield (
        "query, cold",
        time_command("-m", "voxelbridge", "query", "pain", "-o", directory / "a.nii.gz"),
    )
    words = iter(["fear", "music", "reading", "reward", "faces", "sleep", "smell", "touch"] * 3)
    yield "ask, warm", measure_seconds(lambda: literature.ask(f"{next(words)} in adults"), 7)
    box = literature.search_box()
    yield "search box", measure_seconds(lambda: setattr(box.children[0], "value", next(words)), 3)
    answer = literature.ask("pain")
    yield (
        "report",
        measure_seconds(lambda: literature.write_report(answer, directory / "a.html"), 2),
    )
    yield "decode a map", measure_seconds(lambda: literature.decode(answer.z_image), 2)


def time_queries(scale, directory):
    terms = literature.load_terms([])[0]
    texts = [" ".join(pair) for pair in rng.choice(terms, (1000 * scale, 2))]
    librarian = literature.Librarian()
    yield (
        f"{len(texts):,} queries",
        measure_seconds(lambda: sum(1 for _ in librarian.ask_many(texts, True))),
    )


def time_readers(scale, directory):
    corpus = simulate_large_corpus(13_500 * scale)
    corpus.peaks.merge(corpus.studies).to_csv(directory / "a.csv", index=False)
    (export := directory / "export").mkdir()
    for name, table in ("metadata", corpus.studies), ("coordinates", corpus.peaks):
        table.to_csv(export / f"a_{name}.tsv.gz", sep="\t", index=False)
    points = {}
    for study, *peak in corpus.peaks.itertuples(index=False):
        points.setdefault(study, []).append(peak)
    pairs = list(zip(corpus.titles, points.values(), strict=True))
    blocks = (
        f"// {title}\n" + "".join(f"{x} {y} {z}\n" for x, y, z in study_peaks)
        for title, study_peaks in pairs
    )
    (directory / "a.txt").write_text("\n".join(blocks))
    nested = [
        {"name": t, "analyses": [{"points": [{"coordinates": p} for p in study_peaks]}]}
        for t, study_peaks in pairs
    ]
    (directory / "a.json").write_text(json.dumps({"studies": nested}))
    for kind, name in {
        "table": "a.csv",
        "Neurosynth": "export",
        "Sleuth": "a.txt",
        "NIMADS": "a.json",
    }.items():
        yield (
            f"read {kind}",
            measure_seconds(lambda name=name: literature.read_studies(directory / name)),
        )


def time_corpus(scale, directory):
    studies = simulate_large_corpus(13_500 * scale)
    model = literature.Text2Map(settings={"encoder": "toy"}, progress=False)
    yield (
        "Text2Map.fit, toy encoder",
        measure_seconds(lambda: model.fit(studies.titles, studies.peaks)),
    )


def time_map_scores(scale, directory):
    maps = simulate_large_corpus(3000).sample(270 * scale).maps()
    yield (
        "score_maps",
        measure_seconds(lambda: literature.score_maps(maps[::-1], maps, maps.mean(axis=0))),
    )
    yield "score_retention", measure_seconds(lambda: literature.score_retention(maps[::-1], maps))


def time_recording(scale, directory):
    fmri, images = simulate_trials(scale)
    np.savez(directory / "a.npz", fmri=fmri, images=images)
    del fmri
    loaded = []
    yield (
        "load_recording",
        measure_seconds(lambda: loaded.append(vision.load_recording(directory / "a.npz"))),
    )
    fmri, decoder = loaded[0].fmri, vision.DualVAEGAN(progress=False)
    yield "DualVAEGAN.fit", measure_seconds(lambda: decoder.fit(fmri, images))
    yield "predict", measure_seconds(lambda: decoder.predict(fmri))
    yield "score_images", measure_seconds(lambda: vision.score_images(images[::-1], images))


def time_nifti(scale, directory):
    """Whole-brain volumes of 3 mm voxels, of which a mask holds some."""
    shape, trials = (61, 73, 61), 1200 * scale
    inside = (rng.permutation(np.prod(shape)) < 4500 * scale).reshape(shape)
    nib.Nifti1Image(inside.astype("u1"), np.eye(4)).to_filename(directory / "V1.nii")
    volume = rng.integers(0, 999, (*shape, 1), dtype=np.int16)
    betas = np.broadcast_to(volume, (*shape, trials))
    nib.Nifti1Image(betas, np.eye(4)).to_filename(directory / "betas.nii")
    for number, image in enumerate(vision.stimuli.random_strokes(trials, (32, 32), 1)):
        Image.fromarray(np.uint8(255 * image)).save(directory / f"{number}.png")
    pd.DataFrame({"image": [f"{n}.png" for n in range(trials)]}).to_csv(directory / "trials.csv")
    yield "load_recording, NIfTI", measure_seconds(lambda: vision.load_recording(directory))


def build_baseline_job(name):
    def time_job(scale, directory):
        fmri, images = simulate_trials(scale)
        decoder = vision.baseline_decoders()[name]
        yield f"{name}, fit", measure_seconds(lambda: decoder.fit(fmri, images))

    return time_job


JOBS = {
    time_job.__name__.removeprefix("time_"): time_job
    for time_job in (
        time_commands,
        time_queries,
        time_readers,
        time_corpus,
        time_map_scores,
        time_recording,
        time_nifti,
    )
}
JOBS |= {"ridge": build_baseline_job("ridge"), "cca": build_baseline_job("regularised CCA")}
JOBS |= {"sparse": build_baseline_job("multiscale sparse")}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        with tempfile.TemporaryDirectory() as temporary:
            for label, duration in JOBS[sys.argv[2]](int(sys.argv[3]), Path(temporary)):
                cells = f"{label} | ×{sys.argv[3]} | {duration:.3g} s"
                print(f"| {cells} | {get_peak_memory_gb():.1f} GB |", flush=True)
    else:
        for name in sys.argv[1:] or JOBS:
            for scale in ["1"] if name == "commands" else ["1", "10"]:
                subprocess.run([sys.executable, __file__, "--one", name, scale], check=True)

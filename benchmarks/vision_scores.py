"""Print the brain → image tables of docs/results.md.

python benchmarks/vision_scores.py [DATASET ...] [areas] [seeds]
"""

import sys
import time

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from voxelbridge import vision
from voxelbridge.intervals import summarise


def print_table(title, table):
    print(f"\n| {title} | {' | '.join(table.columns)} |\n{'|---' * (table.shape[1] + 1)}|")
    for name, row in table.iterrows():
        print(f"| {name} | {' | '.join(map(str, row))} |", flush=True)


def compare_decoders(dataset, seeds=3):
    recording = vision.load_recording(dataset)
    decoders = vision.baseline_decoders() | {"receptive fields": vision.ReceptiveFieldDecoder()}
    for split in recording.splits:
        tested = recording.tested(split)
        kinds = tested.kinds if len(set(tested.kinds)) > 1 else None
        predictions = {
            n: vision.cross_reconstruct(d, recording, split) for n, d in decoders.items()
        }
        if np.isin(recording.images, (0, 1)).all():
            for name in ("mean image", "ridge", "multiscale sparse", "receptive fields"):
                predictions[f"{name}, thresholded"] = predictions[name] > 0.5
        scores = {n: vision.score_images(d, tested.images, kinds) for n, d in predictions.items()}
        networks = [vision.DualVAEGAN(seed=seed, progress=False) for seed in range(seeds)]
        start = time.perf_counter()
        runs = [vision.cross_reconstruct(network, recording, split) for network in networks]
        seconds = (time.perf_counter() - start) / seeds / len(recording.folds(split))
        scores["D-VAE/GAN"] = (
            sum(vision.score_images(r, tested.images, kinds) for r in runs) / seeds
        )
        groups = tested.stimulus_number
        baselines = [name for name in scores if name.startswith(("ridge", "receptive"))]
        gains = [
            summarise(scores, groups, minus=baseline).tail(1)
            for baseline in ["mean image", *baselines]
        ]
        print_table(f"{dataset}, {split}", pd.concat([summarise(scores, groups), *gains]))
        print(f"\nOne D-VAE/GAN fit took {seconds:.1f} s.")


def compare_seeds():
    recording = vision.load_recording("figures")
    runs = [
        vision.cross_reconstruct(vision.DualVAEGAN(seed=s, progress=False), recording)
        for s in range(10)
    ]
    means = pd.DataFrame([vision.score_images(run, recording.images).mean() for run in runs])
    print_table("ten seeds, unseen", means.agg(["min", "mean", "max"]).round(3))


def compare_areas(voxel_count=250, draw_count=10):
    """Ridge's Pix-Com on Dataset 1's random images, with distractors from the held-out fold."""
    recording = vision.load_recording("miyawaki-areas")
    train, rng = recording.with_trials(recording.folds()[0][0]), np.random.default_rng(0)
    folds = list(GroupKFold(5).split(train.fmri, groups=train.runs))

    def cross_validate(columns):
        fmri, images, scores = train.fmri[:, columns], train.images, []
        for fitted, held_out in folds:
            decoder = vision.RidgeDecoder().fit(fmri[fitted], images[fitted])
            scores.append(vision.pix_com(decoder.predict(fmri[held_out]), images[held_out]))
        return np.mean(scores)

    areas = {name: train.area(name) for name in ("V1", "V2", "V3", "V3A", "V4")}
    membership_counts, table = np.bincount(np.concatenate(list(areas.values()))), {}
    for name, columns in areas.items():
        unshared = columns[membership_counts[columns] == 1]
        samples = [rng.choice(unshared, voxel_count, replace=False) for _ in range(draw_count)]
        matched = [cross_validate(sample) for sample in samples]
        table[name] = {
            "all voxels": cross_validate(columns),
            f"{voxel_count} unshared voxels": np.mean(matched),
            "standard deviation over draws": np.std(matched, ddof=1),
        }
    print_table("ridge, Pix-Com", pd.DataFrame(table).round(3))


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        if argument == "areas":
            compare_areas()
        else:
            compare_seeds() if argument == "seeds" else compare_decoders(argument)

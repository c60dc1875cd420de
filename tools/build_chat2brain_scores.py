"""Run lesson 11's whole experiment, and record each test study's scores. It resumes.

python tools/build_chat2brain_scores.py
"""

import pandas as pd

from voxelbridge import literature
from voxelbridge.core.paths import get_cache_directory
from voxelbridge.literature import experiments
from voxelbridge.literature.neuroquery_peer import refit_neuroquery

if __name__ == "__main__":
    train, validation, all_test = literature.load_corpus("neuroquery").split()
    train_count, test_count = experiments.SHIPPED_SIZES
    texts = literature.AugmentedTexts.load()
    template = literature.Text2Brain(checkpoint_dir=get_cache_directory() / "checkpoints")
    networks = experiments.train_models(template, texts, train.sample(train_count), validation)
    networks["Text2Brain"] = literature.load_model("text2brain")
    models = {"NeuroQuery": refit_neuroquery(train)}
    models |= {name: network.predict_maps for name, network in networks.items()}

    refiners = {"search": literature.Text2Semantics(rounds=0), "chat": literature.Text2Semantics()}
    test, written = texts.complete(all_test.sample(test_count))
    queries = experiments.as_queries(written)
    queries |= experiments.refine_all(experiments.messy_titles(test.titles), refiners)
    mean_map = train.mean_map()
    scores = [
        experiments.score_studies(models, queries, test, mean_map),
        experiments.score_questions(models, refiners, all_test, mean_map),
        experiments.score_tasks(models, refiners, literature.load_hcp(), mean_map),
    ]
    compression = {"method": "gzip", "mtime": 0}
    pd.concat(scores).round(4).to_csv(experiments.SHIPPED_SCORES, compression=compression)

"""Score the shipped text models on test data of every kind.

The outside studies need pyarrow, and `python course.py install nimare`.

python benchmarks/text_scores.py [HCP_QUERIES.tsv]
"""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from nilearn.datasets import load_sample_motor_activation_image

from voxelbridge import literature
from voxelbridge.core import downloads
from voxelbridge.core.paths import DATA_DIRECTORY, ROOT
from voxelbridge.intervals import summarise
from voxelbridge.literature import experiments
from voxelbridge.literature.data.hcp import TASK_QUERIES
from voxelbridge.literature.data.terms import load_term_counts
from voxelbridge.literature.metrics import normalise_maps

# What would count as naming each map, fixed before any was decoded.
EXPECTED_TERMS = {
    3129: r"\bfac(e|ial)|emotion",
    3142: "stor(y|ies)|speech|listen|auditory|sentence|language|narrative",
    3156: "foot|leg|toe|motor|movement",
    3158: "hand|finger|motor|movement",
    3160: "foot|leg|toe|motor|movement",
    3162: "hand|finger|motor|movement",
    3164: "tongue|mouth|oral|lip|motor|movement",
    3180: "social|mind|mentaliz|intention|animat",
    3187: "place|scene|house",
    3194: "tool|object|working memory",
    8820: "relation|reasoning|matching",
}

corpus = literature.load_corpus("neuroquery")
train, _, test = corpus.split()
mean_map = train.mean_map()
librarian = literature.Librarian()
MODELS = {"Text2Brain": literature.load_model("text2brain"), "Text2Map": librarian.model}


def print_scores(heading, scores):
    tables = [summarise(scores), summarise(scores, minus="Text2Brain").tail(1)]
    print(f"\n{heading} ({len(scores['Text2Map'])})")
    print(pd.concat(tables).map("{:.4f}".format).to_string(), flush=True)


def score_studies(heading, studies):
    maps = studies.maps()
    scores = {
        name: literature.score_maps(model.predict_maps(studies.titles), maps, mean_map)
        for name, model in MODELS.items()
    }
    print_scores(heading, {"mean map": literature.score_mean_map(maps, mean_map)} | scores)


def score_topics(heading, texts, targets):
    """Print r with a topic's mean map, and r with the training mean projected out of both."""
    unit_mean = normalise_maps(mean_map[None])[0]
    predictions = {name: model.predict_maps(texts) for name, model in MODELS.items()}
    scores = {
        name: pd.DataFrame(
            {
                "r": literature.correlate_maps(maps, targets),
                "specific r": (
                    normalise_maps(maps, unit_mean) * normalise_maps(targets, unit_mean)
                ).sum(axis=1),
            }
        )
        for name, maps in ({"mean map": np.tile(mean_map, (len(texts), 1))} | predictions).items()
    }
    print_scores(heading, scores)


def score_keywords_and_questions():
    maps = test.maps()
    terms, counts = load_term_counts(test.studies["id"].tolist())
    is_used = (counts["keywords"] + counts["title"] > 0).astype(np.float32)
    common = np.flatnonzero(
        (is_used.sum(axis=0) >= 6) & ((counts["keywords"] > 0).sum(axis=0) >= 3)
    )
    score_topics("Authors' keywords", [terms[i] for i in common], is_used[:, common].T @ maps)
    questions = experiments.load_questions()
    matches = [
        test.studies["title"].str.contains(p, case=False) for p in questions["title_pattern"]
    ]
    targets = np.stack([maps[rows].mean(axis=0) for rows in matches])
    for style in "typed question", "colloquial question", "rambling question":
        score_topics(style, questions[style].tolist(), targets)


def load_outside_studies():
    """Load NiMARE's n-back and flanker studies, except any whose title is in NeuroQuery."""
    [directory] = (ROOT / ".venv-nimare").rglob("site-packages/nimare/resources/nback_vs_flanker*")
    studies, peaks = (
        pd.read_parquet(directory / f"{n}.parquet") for n in ("studies", "coordinates")
    )
    known = {re.sub(r"\W", "", title.lower()) for title in corpus.titles}
    new = studies[[re.sub(r"\W", "", title.lower()) not in known for title in studies["name"]]]
    table = peaks[["study_id", "x", "y", "z", "space"]].merge(new[["study_id", "name"]])
    with tempfile.TemporaryDirectory() as temporary_directory:
        table.to_csv(Path(temporary_directory, "outside.csv"), index=False)
        return literature.read_studies(Path(temporary_directory, "outside.csv"))


def score_hcp(heading, queries):
    tasks = literature.load_hcp()
    image_ids = {query: image_id for image_id, query in TASK_QUERIES.items()}
    texts = [queries[image_ids[task]] for task in tasks]
    predictions = {"mean map": np.tile(mean_map, (len(texts), 1))}
    predictions |= {name: model.predict_maps(texts) for name, model in MODELS.items()}
    predictions["no rule for sides"] = librarian.model.predict_maps(texts, use_prior=False)
    predictions["Text2Map"] = predictions.pop("Text2Map")
    r = {name: literature.correlate_with_hcp(maps, tasks) for name, maps in predictions.items()}
    print_scores(heading, {name: pd.DataFrame({"r": values}) for name, values in r.items()})


def count_verdicts():
    table = pd.read_csv(DATA_DIRECTORY / "coverage.tsv", sep="\t", keep_default_na=False)
    texts = table[table["part"] == "test"].groupby("kind")["text"].agg(list).to_dict()
    texts |= experiments.load_questions().drop(columns="title_pattern").to_dict("list")
    print("\nVerdicts")
    for kind, queries in (texts | {"title": test.titles}).items():
        answers = librarian.ask_many(queries)
        covered = [answer.verdict.label == "covered" for answer in answers]
        print(f"{kind}: {sum(covered)} of {len(queries)} covered")


def score_decoding():
    maps = {int(file.name.partition(".")[0]): file for file in downloads.fetch_dataset("hcp")}
    cases = [
        (TASK_QUERIES[image_id], file, EXPECTED_TERMS[image_id]) for image_id, file in maps.items()
    ]
    cases.append(
        ("nilearn's motor map", load_sample_motor_activation_image(), EXPECTED_TERMS[3158])
    )
    print("\nDecoding: the rank of the first fitting term, and the chance of one in the top ten")
    term_count = len(librarian.model.build_term_index().keys)
    for name, file, pattern in cases:
        decoding = librarian.decode(file, term_count)
        is_match = decoding.terms["term"].str.contains(rf"\b(?:{pattern.replace('(', '(?:')})")
        chance = 1 - (1 - is_match.mean()) ** 10
        top_terms = ", ".join(decoding.terms["term"][:3])
        print(f"{name}: {is_match.argmax() + 1}, {chance:.2f}; {top_terms}")


if __name__ == "__main__":
    score_studies("Test titles", test)
    score_keywords_and_questions()
    score_studies("Outside studies", load_outside_studies())
    score_hcp("HCP", TASK_QUERIES)
    for file in sys.argv[1:]:
        table = pd.read_csv(file, sep="\t")
        image_ids = table.iloc[:, 0].astype(str).str.extract(r"(\d{4})")[0].astype(int)
        score_hcp(f"HCP, with {Path(file).name}", dict(zip(image_ids, table["query"], strict=True)))
    count_verdicts()
    score_decoding()

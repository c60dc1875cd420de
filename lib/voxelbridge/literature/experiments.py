"""Chat2Brain's experiments. Each gives rows of one table, indexed by model, query and refinement.

`scores.loc["augmented", "masked", "chat"]` has a row for each test study, so any two can be paired.
"""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pandas as pd
from sklearn.base import clone

from voxelbridge.core.paths import DATA_DIRECTORY
from voxelbridge.literature.chat2brain.chataug import AugmentedTexts, training_order
from voxelbridge.literature.chat2brain.text2semantics import Text2Semantics
from voxelbridge.literature.data.corpus import Corpus
from voxelbridge.literature.data.corruption import CORRUPTIONS, spoil
from voxelbridge.literature.data.hcp import correlate_with_hcp
from voxelbridge.literature.metrics import (
    correlate_maps,
    score_maps,
    score_mean_map,
    score_retention,
)
from voxelbridge.literature.models.loading import TextModel
from voxelbridge.literature.models.text2brain.estimator import Text2Brain

Predictor = Callable[[list[str]], np.ndarray]  # texts -> (texts, voxels)
Predictors = Mapping[str, Predictor]  # by model name
Refiners = Mapping[str, Text2Semantics]  # by refinement name
Queries = dict[tuple[str, str], list[str]]  # (kind of query, refinement) -> texts
# The index of every table of scores, and the first columns of the stored CSV. The other columns
# are those of `score_maps` and `score_retention`. An item is a study's id, a topic or a task.
INDEX_LEVELS = ["model", "query", "refinement", "item"]
SHIPPED_SCORES = DATA_DIRECTORY / "chat2brain_scores.csv.gz"
SHIPPED_SIZES = 2000, 300  # training and test studies
MAX_VALIDATION_STUDIES = 300


def load_scores() -> pd.DataFrame:
    """Load the recorded experiment: SmolLM2-360M-Instruct and the quick profile, on NeuroQuery.

    Returns
    -------
    DataFrame
        The rows of `score_studies`, `score_questions` and `score_tasks`.
    """
    return pd.read_csv(SHIPPED_SCORES, dtype={"item": str}, index_col=INDEX_LEVELS).sort_index()


def train_models(
    template: TextModel, texts: AugmentedTexts, train: Corpus, validation: Corpus
) -> dict[str, TextModel]:
    """Train a model with ChatAUG and two controls, on the same studies.

    Parameters
    ----------
    template : Text2Brain or Text2Map
        The model to clone.
    texts : AugmentedTexts
    train : Corpus
        Only its studies that have all five texts are used.
    validation : Corpus
        At most 300 of its studies are used.

    Returns
    -------
    dict of str to a fitted model
        "plain" and "augmented" share their batches and steps. Seven passes may overfit the titles,
        so "stopped early" is `template` as it is, trained on the titles alone.
    """
    studies, text_table = texts.complete(train)
    if len(studies) < 2:
        raise ValueError(f"train has {len(studies)} studies with all five texts, and needs two.")
    validation = validation.sample(min(MAX_VALIDATION_STUDIES, len(studies)))
    fit_arguments = studies.targets(), (validation.titles, validation.maps())
    seven_pass = clone(template)
    # An epoch of seven texts is seven passes, which only a GPU can afford many times.
    if isinstance(template, Text2Brain) and template.profile != "paper":
        seven_pass.set_params(settings={**(template.settings or {}), "epochs": 1})
    return {
        name: clone(seven_pass).fit(training_order(text_table, name == "augmented"), *fit_arguments)
        for name in ("plain", "augmented")
    } | {"stopped early": clone(template).fit(studies.titles, *fit_arguments)}


def as_queries(texts: Mapping[str, list[str]] | pd.DataFrame) -> Queries:
    """Label lists of texts as queries that have not been refined.

    Parameters
    ----------
    texts : mapping of str to list of str, or DataFrame
        The texts of each kind of query.

    Returns
    -------
    dict
        From (kind, "none") to the texts.
    """
    return {(str(kind), "none"): list(texts[kind]) for kind in texts}


def messy_titles(titles: list[str], seed: int = 0) -> dict[str, list[str]]:
    """Corrupt titles in each of the ways that `spoil` offers.

    Parameters
    ----------
    titles : list of str
    seed : int, default 0

    Returns
    -------
    dict of str to list of str
        "title" (unchanged), "masked", "buried" and "misspelt".
    """
    return {"title": titles} | {name: spoil(titles, name, seed) for name in CORRUPTIONS}


def refine_all(texts: Mapping[str, list[str]], refiners: Refiners) -> Queries:
    """Refine every text with each refiner, which receives them as one batch.

    Parameters
    ----------
    texts : mapping of str to list of str
        The texts of each kind of query.
    refiners : mapping of str to Text2Semantics

    Returns
    -------
    dict
        From (kind, refiner's name) to the refined texts, and from (kind, "none") to the originals.
    """
    queries = as_queries(texts)
    for name, refiner in refiners.items():
        results = iter(refiner.refine_many([text for kind in texts for text in texts[kind]]))
        queries |= {(kind, name): [next(results).query for _ in texts[kind]] for kind in texts}
    return queries


def score_studies(
    models: Predictors, queries: Queries, test: Corpus, mean_map: np.ndarray
) -> pd.DataFrame:
    """Score every model on every list of queries, against the test studies' own maps.

    Parameters
    ----------
    models : mapping of str to callable
        Each goes from a list of texts to maps of shape (texts, voxels).
    queries : dict
        From `as_queries` or `refine_all`. Each list has a text per test study, in their order.
    test : Corpus
    mean_map : ndarray, shape (voxels,)
        The mean training map, which is scored as the model "mean map".

    Returns
    -------
    DataFrame
        The columns of `score_maps` and `score_retention`, by model, query, refinement and study id.
    """
    targets = test.maps()
    baseline = score_retention(np.broadcast_to(mean_map, targets.shape), targets)
    tables = {("mean map", "title", "none"): score_mean_map(targets, mean_map).join(baseline)}
    for name, predict in models.items():
        for key, texts in queries.items():
            predictions = predict(texts)
            scores = score_maps(predictions, targets, mean_map)
            tables[name, *key] = scores.join(score_retention(predictions, targets))
    return _concatenate_scores(tables, test.studies["id"].astype(str))


def load_questions(part: str = "test") -> pd.DataFrame:
    """Load the model-written questions.

    Parameters
    ----------
    part : {"test", "validation"}, default "test"
        Text2Semantics' settings were chosen with the validation part.

    Returns
    -------
    DataFrame
        A row per topic, with its regular expression "title_pattern" and four wordings.
    """
    table = pd.read_csv(DATA_DIRECTORY / "questions.tsv", sep="\t")
    table = table[table["part"] == part].assign(style=table["style"] + " question")
    wide = table.pivot(index=["topic", "title_pattern"], columns="style", values="question")
    return wide.reset_index("title_pattern")


def score_questions(
    models: Predictors, refiners: Refiners, test: Corpus, mean_map: np.ndarray
) -> pd.DataFrame:
    """Correlate the map for each question with the mean map of the test studies on its topic.

    Parameters
    ----------
    models : mapping of str to callable
        Each goes from a list of texts to maps of shape (texts, voxels).
    refiners : mapping of str to Text2Semantics
    test : Corpus
        A study is on a topic if its title matches the topic's pattern.
    mean_map : ndarray, shape (voxels,)
        The mean training map, which is scored as the model "mean map".

    Returns
    -------
    DataFrame
        "r" by model, query, refinement and topic. Empty if fewer than two topics have studies.
    """
    questions, titles = load_questions(), test.studies["title"]
    patterns = questions.pop("title_pattern")
    masks = {topic: titles.str.contains(pattern, case=False) for topic, pattern in patterns.items()}
    topics = [topic for topic, mask in masks.items() if mask.any()]
    if len(topics) < 2:
        return pd.DataFrame(index=pd.MultiIndex.from_tuples([], names=INDEX_LEVELS))
    queries = refine_all(questions.loc[topics].to_dict("list"), refiners)
    targets = np.stack([test.select(masks[topic]).mean_map() for topic in topics])
    tables = _correlate_predictions(models, queries, mean_map, correlate_maps, targets)
    return _concatenate_scores(tables, topics)


def score_tasks(
    models: Predictors, refiners: Refiners, tasks: dict[str, np.ndarray], mean_map: np.ndarray
) -> pd.DataFrame:
    """Correlate the map for each HCP task's query with the measured map.

    Parameters
    ----------
    models : mapping of str to callable
        Each goes from a list of texts to maps of shape (texts, voxels).
    refiners : mapping of str to Text2Semantics
    tasks : dict of str to ndarray of shape (voxels,)
        From `load_hcp`.
    mean_map : ndarray, shape (voxels,)
        The mean training map, which is scored as the model "mean map".

    Returns
    -------
    DataFrame
        "r" by model, query (always "HCP"), refinement and task.
    """
    queries = refine_all({"HCP": list(tasks)}, refiners)
    tables = _correlate_predictions(models, queries, mean_map, correlate_with_hcp, tasks)
    return _concatenate_scores(tables, tasks)


def _correlate_predictions(
    models: Predictors, queries: Queries, mean_map: np.ndarray, correlate: Callable, targets: object
) -> dict[tuple[str, str, str], pd.DataFrame]:
    """Return a table of `correlate(predictions, targets)` by model, query and refinement."""
    models = {"mean map": lambda texts: np.tile(mean_map, (len(texts), 1)), **models}
    return {
        (name, *key): pd.DataFrame({"r": correlate(predict(texts), targets)}, dtype=float)
        for name, predict in models.items()
        for key, texts in queries.items()
    }


def _concatenate_scores(tables: Mapping, items: Iterable[str]) -> pd.DataFrame:
    labelled = {key: table.set_axis(list(items)) for key, table in tables.items()}
    return pd.concat(labelled, names=INDEX_LEVELS).sort_index()

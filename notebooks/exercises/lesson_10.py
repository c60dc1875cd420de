"""Solutions, tests and hints for lesson 10: Text2Semantics."""

from collections.abc import Callable
from functools import partial

import numpy as np

from voxelbridge.classroom.checks import Answer, Exercise, compute_checksum
from voxelbridge.literature.chat2brain import text2semantics

EMBEDDINGS = np.array([[1.0, 2.0, 0.0], [0.0, 4.0, 1.0], [2.0, 0.0, 2.0]])
TARGET_EMBEDDING = np.array([1.0, 1.0, 3.0])


def refine_query(
    query: str,
    propose: Callable[..., str],
    score: Callable[[str], float],
    rounds: int,
    select: Callable[[list[str], list[str]], list[str]] = lambda query, proposals: (
        query + proposals
    ),
) -> str:
    good: list[str] = []
    bad: list[str] = []
    proposals = []
    for _ in range(rounds):
        proposals.append(propose(good, bad))
        (good if score(proposals[-1]) > score(query) else bad).append(proposals[-1])
    return max(select([query], proposals), key=score)


def run_refinement_loop(answer: Answer) -> int | None:
    scores = {"average": 2, "perfect": 9, "00": 1, "01": 5, "11": 3, "02": 0}

    def propose(good: list[str], bad: list[str]) -> str:
        return f"{len(good)}{len(bad)}"

    best = [answer(query, propose, scores.__getitem__, 3) for query in ("average", "perfect")]
    return None if None in best else compute_checksum(best)


EXERCISES = {
    "aim_between": Exercise(
        lambda answer: answer(TARGET_EMBEDDING.copy(), EMBEDDINGS.copy(), 0.3),
        text2semantics.compute_target_embedding,
        {
            "The weights are swapped: `weight` is the query's share.": (
                lambda query, similar, weight: text2semantics.compute_target_embedding(
                    query, similar, 1 - weight
                )
            ),
            "You averaged over features. Average over the titles, which are axis 0.": (
                lambda query, similar, weight: text2semantics.compute_target_embedding(
                    query, similar.T, weight
                )
            ),
        },
        "take the mean of the titles' vectors first, and then a weighted sum of two vectors.",
    ),
    "closeness": Exercise(
        lambda answer: answer(EMBEDDINGS.copy(), TARGET_EMBEDDING.copy()),
        text2semantics.compute_closeness,
        {
            "That is the distance, so the worst candidate would win. Subtract it from 1.": (
                lambda *pair: 1 - text2semantics.compute_closeness(*pair)
            ),
            "The lengths are not squared.": (
                lambda *pair: 1 - np.sqrt(1 - text2semantics.compute_closeness(*pair))
            ),
        },
        "square the differences and sum them over the last axis, and do the same to the aim.",
    ),
    "refinement_loop": Exercise(
        run_refinement_loop,
        refine_query,
        {
            "The original query cannot win, so a good query can only get worse.": (
                partial(refine_query, select=lambda _, proposals: proposals)
            ),
            "You returned the last candidate. Return the best.": (
                partial(refine_query, select=lambda _, proposals: proposals[-1:])
            ),
        },
        "append each proposal to good or to bad, and end with max(..., key=score).",
    ),
}

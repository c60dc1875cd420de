"""Audits of ChatAUG's texts: automatic substitutes for the paper's Table I."""

import numpy as np
import pandas as pd

from voxelbridge.literature.chat2brain.chataug import compute_similarity
from voxelbridge.literature.chat2brain.chataug_prompts import CHATAUG_KINDS
from voxelbridge.literature.data.terms import load_term_counts
from voxelbridge.literature.models.encoder import TextEncoder
from voxelbridge.literature.text.tokens import find_content_words


def audit_meaning(texts: pd.DataFrame, encoder: TextEncoder) -> dict[str, pd.DataFrame]:
    """Compute each text's cosine similarity to its own title and, as a baseline, to another.

    Parameters
    ----------
    texts : DataFrame
        From `AugmentedTexts.complete`.
    encoder : TextEncoder

    Returns
    -------
    dict of str to DataFrame
        For each kind, a row per study with the columns "own title" and "another title".
    """
    titles, tables = texts["title"].tolist(), {}
    for kind in CHATAUG_KINDS:
        own = compute_similarity(encoder, texts[kind].tolist(), titles)
        other = compute_similarity(encoder, texts[kind].tolist(), _rotate_half(titles))
        tables[kind] = pd.DataFrame({"own title": own, "another title": other})
    return tables


def audit_detail(texts: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Measure how each text's words overlap its study's real abstract and keywords.

    Only the words of NeuroQuery's terms count. "New" words are those that the title lacks.

    Parameters
    ----------
    texts : DataFrame
        From `AugmentedTexts.complete`, for NeuroQuery's studies.

    Returns
    -------
    dict of str to DataFrame
        For "title" and each kind, a row per study with four fractions: "words in the abstract",
        "new words in the abstract", "new words in another abstract" and "real keywords found".
        A cell is NaN where there is nothing to count.
    """
    terms, counts = load_term_counts(texts.index.tolist())
    term_words = [find_content_words(term) for term in terms]
    vocabulary = set().union(*term_words)
    abstracts, keywords = (
        [set().union(*(term_words[term] for term in row)) for row in counts[source].tolil().rows]
        for source in ("abstract", "keywords")
    )
    titles, tables = [find_content_words(title) for title in texts["title"]], {}
    for kind in ("title", *CHATAUG_KINDS):
        words = [find_content_words(text) & vocabulary for text in texts[kind]]
        new_words = list(map(set.difference, words, titles))
        pairs = {
            "words in the abstract": (words, abstracts),
            "new words in the abstract": (new_words, abstracts),
            "new words in another abstract": (new_words, _rotate_half(abstracts)),
            "real keywords found": (keywords, words),
        }
        columns = {name: list(map(compute_overlap, *pair)) for name, pair in pairs.items()}
        tables[kind] = pd.DataFrame(columns)
    return tables


def compute_overlap(words: set[str], reference: set[str]) -> float:
    """Return the fraction of `words` that are in `reference`, or NaN if either is empty."""
    return len(words & reference) / len(words) if words and reference else np.nan


def _rotate_half(items: list) -> list:
    """Rotate a list by half its length, since adjacent studies may share a journal issue."""
    return items[len(items) // 2 :] + items[: len(items) // 2]

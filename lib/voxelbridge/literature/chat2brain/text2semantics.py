"""Text2Semantics: retrieve, prompt and iterate, to refine a noisy query."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from voxelbridge.literature.chat2brain.chataug import split_terms
from voxelbridge.literature.chat2brain.retrieval import StudySearch
from voxelbridge.literature.chat2brain.text2semantics_prompts import (
    TITLES_PER_PROMPT,
    build_dynamic_prompt,
)
from voxelbridge.literature.data.loading import load_corpus
from voxelbridge.literature.llm import ChatModel, Prompt, Reply
from voxelbridge.literature.models.encoder import MINILM, TextEncoder, validate_texts
from voxelbridge.literature.text.laterality import find_sides, preserves_sides
from voxelbridge.literature.text.tokens import find_content_words
from voxelbridge.literature.text.vocabulary import Vocabulary

MAX_QUERY_TOKENS = 256  # this leaves the encoder room for the added terms
QUERY_WEIGHT = 0.4  # the query's weight in the target embedding; the similar studies have the rest
TITLE_PREFIX = "Neural correlates of"
INITIAL_SOURCES = ("original", "tidied", "framed")  # the candidates that add no terms
KEYWORD_COUNTS = (3, 6, 10)
MAX_ROUNDS = 6
MAX_TERMS = 4
MAX_TERM_LENGTH = 40


class Step(NamedTuple):
    """A candidate query.

    Attributes
    ----------
    source : str
        What proposed it, such as "original", "keywords" or "round 1".
    text : str
    score : float
        The closeness of its embedding to the target embedding, at most 1.
    verdict : str
        "good" or "bad" for the next prompt, or why the candidate is excluded.
    terms : tuple of str
        The terms that were taken from `reply`.
    prompt : Prompt or None
    reply : Reply or None
        Both are set only for a step from the language model.
    """

    source: str
    text: str
    score: float = 0.0
    verdict: str = ""
    terms: tuple[str, ...] = ()
    prompt: Prompt | None = None
    reply: Reply | None = None

    @property
    def is_expansion(self) -> bool:
        """Whether the step's source adds terms to the query."""
        return self.source not in INITIAL_SOURCES


@dataclass
class Refinement:
    """The result of refining one query.

    Attributes
    ----------
    original : str
    steps : list of Step
        Every candidate, in the order in which it was proposed.
    similar : list of str
        The retrieved titles, the most similar first.
    """

    original: str
    steps: list[Step] = field(default_factory=list)
    similar: list[str] = field(default_factory=list)

    @property
    def best(self) -> Step:
        """The step with the highest score. The earliest wins a tie."""
        return max(self.steps, key=lambda step: step.score)

    @property
    def query(self) -> str:
        """The refined query: the text of the best step."""
        return self.best.text

    def table(self) -> pd.DataFrame:
        """Tabulate the steps.

        Returns
        -------
        DataFrame
            A row per step, with the columns source, text, score and verdict.
        """
        return pd.DataFrame(self.steps)[["source", "text", "score", "verdict"]]


@dataclass
class _QueryState:
    """A refinement in progress: the cleaned query, its neighbours' rows, its target embedding."""

    result: Refinement
    query: str
    rows: np.ndarray
    target: np.ndarray

    def get_terms(self, verdict: str) -> list[str]:
        """Return the terms of the steps so far that have this `verdict`."""
        steps = self.result.steps
        return [term for step in steps if step.verdict == verdict for term in step.terms]

    def build_text(self, new_terms: Sequence[str] = ()) -> str:
        """Word the query like a title, with the good terms so far and `new_terms`."""
        # If nothing was retrieved, there is no evidence that the query is about the brain.
        needs_prefix = len(self.rows) and TITLE_PREFIX.lower() not in self.query.lower()
        query = f"{TITLE_PREFIX} {self.query}" if needs_prefix else self.query
        return _append_terms(query, [*self.get_terms("good"), *new_terms])

    def build_initial_steps(self) -> list[Step]:
        """Return the candidates that add no terms."""
        texts = self.result.original, self.query, self.build_text()
        return list(map(Step, INITIAL_SOURCES, texts))

    def add_step(self, step: Step) -> None:
        """Record a scored step. A reply is good if it scores above the text that it extends."""
        steps = self.result.steps
        if steps and not preserves_sides(self.query, step.text):
            step = step._replace(score=-np.inf, verdict="changes a side")
        elif step.reply:
            baseline = max(s.score for s in steps if not s.is_expansion or s.verdict == "good")
            step = step._replace(verdict="good" if step.terms and step.score > baseline else "bad")
        if step.reply or step.text not in [earlier.text for earlier in steps]:
            steps.append(step)


def _append_terms(query: str, terms: Sequence[str]) -> str:
    return f"{query}: {', '.join(terms)}" if terms else query


def compute_target_embedding(
    query: np.ndarray, similar: np.ndarray, weight: float = QUERY_WEIGHT
) -> np.ndarray:
    """Interpolate between the `query` (features,) and the mean of `similar` (titles, features)."""
    return weight * query + (1 - weight) * similar.mean(axis=0) if len(similar) else query


def compute_closeness(candidates: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return 1 minus each embedding's squared distance to `target`, over its squared norm."""
    return 1 - np.square(candidates - target).sum(axis=-1) / np.square(target).sum(axis=-1)


class Text2Semantics:
    """Refine queries with retrieved studies and a language model.

    Parameters
    ----------
    titles : sequence of str, optional
        The titles to search. The default is NeuroQuery's training titles.
    chat : ChatModel, optional
        The default is ``ChatModel()``.
    rounds : int, default 2
        How many times the language model is prompted, from 0 to 6. With 0, only the retrieved
        studies are used.
    search : {"keywords", "embeddings"}, default "keywords"
        Whether to shortlist titles by TF-IDF, or to embed and consider all of them.
    encoder : str, default all-MiniLM-L6-v2
        The text encoder that ranks titles and scores candidates.
    seed : int, default 0

    Attributes
    ----------
    chat : ChatModel
    rounds, seed : int
    encoder : TextEncoder
    vocabulary : Vocabulary
        The titles' words, for correcting spelling and removing small talk.
    search : StudySearch
        The index of the titles.
    """

    def __init__(
        self,
        titles: Sequence[str] | None = None,
        chat: ChatModel | None = None,
        *,
        rounds: int = 2,
        search: str = "keywords",
        encoder: str = MINILM,
        seed: int = 0,
    ) -> None:
        if not 0 <= rounds <= MAX_ROUNDS:
            raise ValueError(f"rounds must be from 0 to {MAX_ROUNDS}, not {rounds}.")
        titles = validate_texts(
            load_corpus("neuroquery").split()[0].titles if titles is None else titles
        )
        self.chat, self.rounds, self.seed = chat or ChatModel(), rounds, seed
        self.encoder, self.vocabulary = TextEncoder(encoder), Vocabulary(titles)
        self.search = StudySearch(titles, self.encoder, search)

    def refine(self, text: str) -> Refinement:
        """Refine one query.

        Parameters
        ----------
        text : str
            Of at most 256 tokens.

        Returns
        -------
        Refinement
            The refined `query`, and the `steps` that led to it.
        """
        return self.refine_many([text])[0]

    def refine_many(self, texts: Iterable[str]) -> list[Refinement]:
        """Refine several queries. The language model answers each round as one batch.

        Parameters
        ----------
        texts : iterable of str
            Each of at most 256 tokens.

        Returns
        -------
        list of Refinement
        """
        texts = validate_texts(texts)
        self.encoder.validate_lengths(texts, MAX_QUERY_TOKENS)
        queries = [
            self.vocabulary.remove_distractors(self.vocabulary.correct_text(text)) for text in texts
        ]
        states = []
        for text, query, (rows, target) in zip(texts, queries, self._search(queries), strict=True):
            similar = [self.search.titles[row] for row in rows]
            states.append(_QueryState(Refinement(text, similar=similar), query, rows, target))
        candidates = [s.build_initial_steps() + self._add_keywords(s, "keywords") for s in states]
        if not self.rounds:
            self._score_candidates(states, candidates)
        for round_index in range(self.rounds):
            proposals = self._propose_terms(states, round_index)
            if round_index == 0:
                # The target then stays fixed, so that all candidates' scores are comparable.
                self._update_targets(states, proposals)
                self._score_candidates(states, candidates)
            candidates = [
                [step, *self._add_keywords(state, f"{step.source} + keywords", step.terms)]
                for state, step in zip(states, proposals, strict=True)
            ]
            self._score_candidates(states, candidates)
        return [state.result for state in states]

    def _search(self, queries: list[str]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the rows of each query's similar studies, and its target embedding."""
        embeddings = self.encoder.embed_frozen(queries)
        neighbours = self.search.find_neighbours(queries, embeddings)
        similar = map(self.search.embed_titles, neighbours)
        targets = map(compute_target_embedding, embeddings, similar)
        return list(zip(neighbours, targets, strict=True))

    def _update_targets(self, states: list[_QueryState], proposals: list[Step]) -> None:
        """Move each target up to half-way to that of a search with the language model's terms.

        Everyday words retrieve badly, and the literature's own words better than a small model's
        do. So the move is in proportion to the query's fraction of everyday words.
        """
        fractions = np.array(
            [self.vocabulary.compute_general_word_fraction(state.query) for state in states]
        )
        if len(indices := np.flatnonzero(fractions)):
            queries = [_append_terms(states[i].query, proposals[i].terms) for i in indices]
            for index, (rows, target) in zip(indices, self._search(queries), strict=True):
                state, fraction = states[index], fractions[index]
                state.rows = np.concatenate([state.rows, rows[: round(fraction * len(rows))]])
                state.target += fraction / 2 * (target - state.target)

    def _add_keywords(self, state: _QueryState, source: str, terms: tuple = ()) -> list[Step]:
        """Return candidates with `terms`, and increasing numbers of the neighbours' keywords."""
        words = self.search.find_keywords(state.rows, state.build_text(terms), max(KEYWORD_COUNTS))
        return [Step(source, state.build_text([*terms, *words[:n]])) for n in KEYWORD_COUNTS]

    def _propose_terms(self, states: list[_QueryState], round_index: int) -> list[Step]:
        """Prompt the language model once for each query, and return its unscored candidates."""
        prompts = []
        for state in states:
            # A small model repeats itself, unless each round shows it other studies.
            titles = state.result.similar[round_index * TITLES_PER_PROMPT :]
            good, bad = state.get_terms("good"), state.get_terms("bad")
            prompts.append(build_dynamic_prompt(state.query, titles, good, bad, self.seed))
        if round_index == 0 and len(prompts) > 1:
            self.chat.print_job_size("Text2Semantics", prompts, self.rounds)
        steps, source = [], f"round {round_index + 1}"
        for state, prompt, reply in zip(states, prompts, self.chat.reply(prompts), strict=True):
            used_words = find_content_words(state.build_text())
            # The user's words stay, and they alone say which side is meant.
            terms = tuple(
                term
                for term in split_terms(reply.text, reply.ending == "cut off")
                if len(term) <= MAX_TERM_LENGTH
                and find_content_words(term) - used_words
                and not find_sides(term)
            )[:MAX_TERMS]
            text = state.build_text(terms)
            steps.append(Step(source, text, terms=terms, prompt=prompt, reply=reply))
        return steps

    def _score_candidates(self, states: list[_QueryState], candidates: list[list[Step]]) -> None:
        """Score each query's candidates against its target embedding, and record them."""
        texts = list({step.text: None for steps in candidates for step in steps})
        embeddings = dict(zip(texts, self.encoder.embed_frozen(texts), strict=True))
        for state, steps in zip(states, candidates, strict=True):
            for step in steps:
                score = float(compute_closeness(embeddings[step.text], state.target))
                state.add_step(step._replace(score=score))

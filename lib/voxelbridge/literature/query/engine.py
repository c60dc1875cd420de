"""The entry points of the query tool: answer a text query, or decode a map."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import batched

import numpy as np

from voxelbridge.literature.data.corpus import Corpus
from voxelbridge.literature.models.loading import load_model
from voxelbridge.literature.models.text2map.estimator import Text2Map
from voxelbridge.literature.models.text2map.term_index import TermIndex
from voxelbridge.literature.query.coverage import Verdict, classify_coverage, validate_query
from voxelbridge.literature.query.decoding import Decoding, Location, decode_location
from voxelbridge.literature.query.metadata import MetadataLookup
from voxelbridge.literature.query.result import Answer
from voxelbridge.literature.text.laterality import find_body_sides

QUERY_BATCH_SIZE = 512
# A verdict, the (voxels,) map unless it is withheld, and the bootstrap replicates.
Evaluation = tuple[Verdict, np.ndarray | None, np.ndarray]


class Librarian:
    """A Text2Map with the metadata that turns its predictions into answers.

    Parameters
    ----------
    model : Text2Map, optional
        A fitted model. The default is the shipped one.
    corpus : Corpus, optional
        The corpus that `model` was fitted on, wholly or in part. The default is NeuroQuery.

    Attributes
    ----------
    model : Text2Map
        The model.
    names : MetadataLookup
        Looks up titles, terms and region names.
    """

    def __init__(self, model: Text2Map | None = None, corpus: Corpus | None = None) -> None:
        resolved = model or load_model()
        if not isinstance(resolved, Text2Map):
            raise TypeError(f"Answers need a Text2Map's standard errors, but model is {resolved}.")
        self.model, self.names = resolved, MetadataLookup(corpus)

    def ask(self, query: str, versus: str | None = None, force: bool = False) -> Answer:
        """Answer a query, or a contrast of two queries.

        Parameters
        ----------
        query : str
            A topic or a question, in English.
        versus : str, optional
            A second query, whose map is subtracted.
        force : bool
            Whether to keep a map that the verdict would withhold. An empty or overlong text never
            has one.

        Returns
        -------
        Answer
        """
        if versus is None:
            return next(self.ask_many([query], force))
        evaluations = self._evaluate_queries((query, versus), force)
        (first, first_map, first_noise), (second, second_map, second_noise) = evaluations
        notes = [f"First query: {note}" for note in first.notes]
        notes += [f"Second query: {note}" for note in second.notes]
        worse = min(first, second, key=lambda v: (v.label == "covered", v.closeness))
        verdict, maps = worse._replace(notes=tuple(notes)), None
        if first_map is not None and second_map is not None:
            # The bootstrap omits the laterality prior, so different sides get an unpaired error.
            is_paired = find_body_sides(query) == find_body_sides(versus)
            noise = first_noise - second_noise if is_paired else np.hypot(first_noise, second_noise)
            floor = 0.01 * self.model.compute_standard_error(first_noise)
            contrast = first_map - second_map
            maps = contrast, contrast / np.maximum(self.model.compute_standard_error(noise), floor)
        return Answer(query, versus, verdict, maps, self.model, self.names)

    def ask_many(self, queries: Iterable[str], force: bool = False) -> Iterator[Answer]:
        """Answer queries lazily, embedding them in batches.

        Parameters
        ----------
        queries : iterable of str
            Topics or questions, in English.
        force : bool
            As for `ask`.

        Yields
        ------
        Answer
            One for each query, in order.
        """
        texts = [queries] if isinstance(queries, str) else queries
        for batch in batched(texts, QUERY_BATCH_SIZE):  # noqa: B911 (Python 3.12 has no `strict`)
            evaluations = self._evaluate_queries(batch, force)
            for query, (verdict, values, noise) in zip(batch, evaluations, strict=True):
                maps = None
                if values is not None:
                    effect = values - self.model.get_mean_map()
                    maps = values, effect / self.model.compute_standard_error(noise)
                yield Answer(query, None, verdict, maps, self.model, self.names)

    def decode(self, place: Location, count: int = 10) -> Decoding:
        """Find the terms and studies that are closest to a map or a coordinate.

        Parameters
        ----------
        place : NIfTI image, str, Path, or sequence of 3 float
            A 3-D image in MNI space or its file, or (x, y, z) in MNI mm.
        count : int
            The maximum number of terms, and of studies.

        Returns
        -------
        Decoding
            The ranked tables `terms` and `studies`, and `notes` on missing data.
        """
        return decode_location(place, count, self._term_index, self.names)

    @cached_property
    def _term_index(self) -> TermIndex:
        return self.model.build_term_index()

    def _evaluate_queries(self, texts: tuple[str, ...], force: bool) -> list[Evaluation]:
        """Validate, predict and classify each distinct text once."""
        if invalid := [text for text in texts if not isinstance(text, str)]:
            raise TypeError(f"A query must be a string, not {invalid[0]!r}.")
        errors = {text: validate_query(text, self.model) for text in texts}
        results: dict[str, Evaluation] = {t: (v, None, np.zeros(0)) for t, v in errors.items() if v}
        if valid := [text for text in errors if text not in results]:
            predictions = self.model.predict_with_uncertainty(valid)
            for text, values, replicates, closeness in zip(valid, *predictions, strict=True):
                verdict = classify_coverage(text, float(closeness), self.model)
                has_map = force or verdict.label == "covered"
                # A copy, so that one answer does not keep the whole batch's maps in memory.
                results[text] = verdict, values.copy() if has_map else None, replicates
        return [results[text] for text in texts]


@cache
def load_shipped_librarian() -> Librarian:
    """Load the librarian of the shipped model, once."""
    return Librarian()


def ask(query: str, versus: str | None = None, force: bool = False) -> Answer:
    """Answer a query or a contrast with the shipped model, which is loaded once.

    Parameters
    ----------
    query : str
        A topic or a question, in English.
    versus : str, optional
        A second query, whose map is subtracted.
    force : bool
        Whether to keep a map that the verdict would withhold. An empty or overlong text never has
        one.

    Returns
    -------
    Answer
    """
    return load_shipped_librarian().ask(query, versus, force)


def decode(place: Location, count: int = 10) -> Decoding:
    """Find the closest terms and studies with the shipped model, which is loaded once.

    Parameters
    ----------
    place : NIfTI image, str, Path, or sequence of 3 float
        A 3-D image in MNI space or its file, or (x, y, z) in MNI mm.
    count : int
        The maximum number of terms, and of studies.

    Returns
    -------
    Decoding
        The ranked tables `terms` and `studies`, and `notes` on missing data.
    """
    return load_shipped_librarian().decode(place, count)

"""Text2Map: kernel ridge regression from a text to a few hundred principal component scores."""

import hashlib
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, Self

import nibabel as nib
import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import linalg, sparse
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from voxelbridge.core.checkpoints import (
    dequantize_int8,
    quantize_int8,
    read_checkpoint,
    translate_checkpoint_errors,
    write_checkpoint,
)
from voxelbridge.core.devices import choose_device
from voxelbridge.core.settings import get_option
from voxelbridge.literature.data.terms import Terms, count_title_terms
from voxelbridge.literature.grid import maps_to_image
from voxelbridge.literature.metrics import correlate_maps
from voxelbridge.literature.models.encoder import TextEncoder, validate_texts
from voxelbridge.literature.models.text2map.components import MapPCA
from voxelbridge.literature.models.text2map.features import (
    ROW_BATCH_SIZE,
    TextFeatureExtractor,
    TextFeatures,
    compute_kernel,
)
from voxelbridge.literature.models.text2map.laterality_prior import apply_laterality_prior
from voxelbridge.literature.models.text2map.settings import PROFILES, Text2MapSettings
from voxelbridge.literature.models.text2map.term_index import TermIndex
from voxelbridge.literature.models.training_data import (
    Texts,
    Validation,
    build_validation_set,
    validate_studies,
)

CHECKPOINT_KIND = "Text2Map model"
MAX_BLOCK_SIZE = 12_000  # examples solved together; more are split, so that memory stays bounded
MAX_SINGLE_THREAD_TEXTS = 8  # so few texts gain nothing from BLAS threads
NEIGHBOUR_COUNT = 10  # training titles that closeness is averaged over
GAINS = (0.8, 1.0, 1.2, 1.4, 1.7, 2.0)
_get_thread_pools = cache(ThreadpoolController)


class Text2Map(BaseEstimator):
    """Kernel ridge regression that predicts a brain map from a text.

    Its training examples are the titles, then the common terms, then the studies' other texts.
    Every method but `fit` and `load` raises `NotFittedError` until a fit has completed.

    Parameters
    ----------
    profile : {"smoke", "quick", "paper"}
        The base settings. Only "smoke" differs from the defaults.
    settings : mapping, optional
        Overrides, by the name of a `Text2MapSettings` field.
    seed : int
        Seeds the randomised SVD, the bootstrap and the partition into blocks.
    device : {"auto", "cpu", "cuda", "mps"}
        Where the encoder runs.
    progress : bool
        Whether to show a progress bar while embedding.

    Attributes
    ----------
    settings_ : Text2MapSettings
        The resolved settings, with the selected gain. The other fitted attributes are internal.
    """

    def __init__(
        self,
        profile: str = "quick",
        *,
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        device: str = "auto",
        progress: bool = True,
    ) -> None:
        self.profile = profile
        self.settings = settings
        self.seed = seed
        self.device = device
        self.progress = progress

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "dual_coef_")  # `fit` removes it first and assigns it last

    def fit(
        self,
        texts: Texts,
        maps: ArrayLike,
        validation: Validation | None = None,
        terms: Terms | None = None,
    ) -> Self:
        """Fit the model. A fit that raises or is interrupted leaves it unfitted.

        Parameters
        ----------
        texts : iterable of str, or of sequences of str
            Each study's title, or its list of texts with the title first.
        maps : array of shape (studies, voxels), or DataFrame
            The maps or, for a corpus too large for memory, its table of peaks.
        validation : (texts, maps), optional
            Other studies, which only select the gain.
        terms : (list of str, sparse array of shape (studies, terms)), optional
            Terms and their counts in each study's abstract, as from `load_terms`. By default they
            are counted in the titles.

        Returns
        -------
        self
        """
        self.__dict__.pop("dual_coef_", None)
        text_lists, targets = validate_studies(texts, maps, "training")
        held_out = validation and build_validation_set(*validate_studies(*validation, "validation"))
        if (study_count := len(text_lists)) < 2:
            raise ValueError(f"Fitting needs two studies or more, but `texts` has {study_count}.")
        settings = self._initialise(self.settings or {})
        titles, title_rows = [title for title, *_ in text_lists], slice(study_count)
        term_names, tfidf = _select_terms(terms or count_title_terms(titles), study_count, settings)
        extras = [(i, t) for i, row in enumerate(text_lists) for t in sorted({*row} - {row[0]})]
        examples = [*titles, *term_names, *(text for _, text in extras)]
        embeddings = self.encoder_.embed_frozen(examples, self.progress)
        extractor = TextFeatureExtractor.fit(examples, embeddings, title_rows, settings.dimensions)
        self.extractor_, self.examples_ = extractor, extractor.transform(examples, embeddings)
        self.embedding_norms_ = np.linalg.norm(extractor.project(embeddings[title_rows]), axis=1)
        self.example_keys_ = hash_texts(examples)
        self.study_count_, self.term_count_ = study_count, len(term_names)
        self.pca_, component_scores = MapPCA.fit(
            targets, settings.components, settings.smoothing_mm, settings.asymmetry, self.seed
        )
        # A wild bootstrap: every step below is linear, so random signs propagate as noise does.
        signs = np.random.default_rng(self.seed).choice([-1, 1], (study_count, settings.replicates))
        noisy = np.hstack([component_scores, signs - signs.mean(axis=0)], dtype=np.float32)
        by_study = self._denoise_targets(noisy, tfidf)
        # A term's target is the mean of its studies' targets, weighted by squared TF-IDF.
        by_term = normalize(tfidf.T.power(2), norm="l1") @ by_study if term_names else by_study[:0]
        by_extra = by_study[[index for index, _ in extras]]
        dual_coef = self._fit_dual_coefficients(np.vstack([by_study, by_term, by_extra]))
        if held_out:
            gain = self._select_gain(dual_coef, *held_out)
            self.settings_ = settings.model_copy(update={"gain": gain})
        self.dual_coef_ = dual_coef
        return self

    def predict(self, texts: str | Iterable[str]) -> nib.Nifti1Image:
        """Predict a volume for each text.

        Parameters
        ----------
        texts : str or iterable of str
            Non-empty texts within the encoder's token limit.

        Returns
        -------
        Nifti1Image of shape (40, 48, 40, texts)
            In MNI space.
        """
        return maps_to_image(self.predict_maps(texts))

    def predict_maps(self, texts: str | Iterable[str], *, use_prior: bool = True) -> np.ndarray:
        """Predict a map for each text.

        Parameters
        ----------
        texts : str or iterable of str
            Non-empty texts within the encoder's token limit.
        use_prior : bool
            Whether to apply the laterality prior, at the strength `settings_.side_tilt`.

        Returns
        -------
        ndarray of shape (texts, voxels)
            In the form that `peaks_to_maps` returns and `score_maps` takes.
        """
        check_is_fitted(self)
        texts = validate_texts(texts)
        component_scores, _ = self._predict_scores(self._extract_features(texts), self.dual_coef_)
        return self._build_maps(texts, component_scores, use_prior)

    def predict_with_uncertainty(self, texts: str | Iterable[str]) -> tuple[np.ndarray, ...]:
        """Predict a map for each text, with its bootstrap noise and its closeness to the corpus.

        Parameters
        ----------
        texts : str or iterable of str
            Non-empty texts within the encoder's token limit.

        Returns
        -------
        maps : ndarray of shape (texts, voxels)
            As from `predict_maps`.
        replicates : ndarray of shape (texts, replicates)
            The response to each bootstrap round's unit noise; see `compute_standard_error`.
        closeness : ndarray of shape (texts,)
            The mean cosine of each text's embedding with its ten nearest training titles.
        """
        texts = validate_texts(texts)
        embeddings = self.get_encoder().embed_frozen(texts, self.progress)
        titles = self.examples_.embeddings[: self.study_count_]
        # Idle BLAS threads busy-wait, which would halve the speed of the next embedding.
        thread_limit = 1 if len(texts) <= MAX_SINGLE_THREAD_TEXTS else None
        with _get_thread_pools().limit(limits=thread_limit, user_api="blas"):
            features = self.extractor_.transform(texts, embeddings)
            component_scores, replicates = self._predict_scores(features, self.dual_coef_)
            cosines = self.extractor_.compute_cosines(embeddings, titles, self.embedding_norms_)
            maps = self._build_maps(texts, component_scores, use_prior=True)
        count = min(NEIGHBOUR_COUNT, self.study_count_)
        return maps, replicates, np.partition(cosines, -count, axis=1)[:, -count:].mean(axis=1)

    def compute_standard_error(self, replicates: np.ndarray) -> np.ndarray:
        """Compute the bootstrap standard error of a prediction, or of a contrast.

        Parameters
        ----------
        replicates : ndarray of shape (replicates,)
            One text's row from `predict_with_uncertainty`, or the difference of two texts' rows.

        Returns
        -------
        ndarray of shape (voxels,)
        """
        check_is_fitted(self)
        return np.sqrt(np.mean(replicates**2)) * self.pca_.voxel_std

    def find_similar_studies(self, texts: list[str], count: int) -> tuple[np.ndarray, np.ndarray]:
        """Find the training studies whose titles are most similar to each text.

        Parameters
        ----------
        texts : list of str
            Non-empty texts within the encoder's token limit.
        count : int
            The maximum number of studies for each text.

        Returns
        -------
        keys : ndarray of shape (texts, count)
            The titles' `hash_texts` keys, the most similar first. The model stores no text.
        similarities : ndarray of shape (texts, count)
            Their kernel values.
        """
        check_is_fitted(self)
        titles = self.examples_.select_rows(slice(self.study_count_))
        similarities = self._compute_kernel(self._extract_features(texts), titles)
        rows = np.argsort(-similarities)[:, :count]
        return self.example_keys_[rows], np.take_along_axis(similarities, rows, axis=1)

    def build_term_index(self) -> TermIndex:
        """Predict every training term, for decoding.

        Returns
        -------
        TermIndex
            Scores the terms against a map or at a voxel. Build it once and reuse it.
        """
        check_is_fitted(self)
        rows = slice(self.study_count_, self.study_count_ + self.term_count_)
        predictions = self._predict_scores(self.examples_.select_rows(rows), self.dual_coef_)
        return TermIndex(self.example_keys_[rows], self.pca_, *predictions)

    def count_known_words(self, words: list[str]) -> int:
        """Count the words that occur in the training texts.

        Parameters
        ----------
        words : list of str
            Single words. Stop words and single letters never count.

        Returns
        -------
        int
        """
        check_is_fitted(self)
        return int(np.count_nonzero(np.diff(self.extractor_.compute_tfidf(words).indptr)))

    def get_mean_map(self) -> np.ndarray:
        """Return the smoothed mean training map, which predictions deviate from.

        Returns
        -------
        ndarray of shape (voxels,)
        """
        check_is_fitted(self)
        return self.pca_.mean_map

    def get_encoder(self) -> TextEncoder:
        """Return the frozen text encoder, whose `max_tokens` limits the length of a text.

        Returns
        -------
        TextEncoder
        """
        check_is_fitted(self)
        return self.encoder_

    def save(self, path: str | Path, *, compact: bool = False) -> None:
        """Write the model to a safetensors file. The encoder is stored by name.

        Parameters
        ----------
        path : str or Path
            The file to write.
        compact : bool
            Whether to quantise the large arrays to 8 bits.
        """
        check_is_fitted(self)
        arrays = {  # the keys are the stored format
            "centre": self.extractor_.mean_embedding,
            "axes": self.extractor_.projection,
            "hashes": self.extractor_.hashes,
            "rarity": self.extractor_.idf,
            "mean_map": self.pca_.mean_map,
            "patterns": self.pca_.components,
            "spread": self.pca_.voxel_std,
            "meaning": self.examples_.embeddings,
            "data": self.examples_.tfidf.data,
            "indices": self.examples_.tfidf.indices.astype(np.int32),
            "rows": self.examples_.tfidf.indptr,
            "keys": self.example_keys_,
            "reach": self.embedding_norms_,
            "weights": self.dual_coef_.T,
        }
        tensors = {name: torch.as_tensor(array) for name, array in arrays.items()}
        if compact:
            tensors = quantize_int8(tensors, ("patterns", "meaning", "weights", "axes"))
        header = {"seed": self.seed, "studies": self.study_count_, "terms": self.term_count_}
        settings = self.settings_.model_dump()
        write_checkpoint(path, CHECKPOINT_KIND, tensors, settings=settings, **header)

    @classmethod
    def load(cls, path: str | Path, device: str = "auto") -> Self:
        """Read a model that `save` wrote.

        Parameters
        ----------
        path : str or Path
            The safetensors file.
        device : {"auto", "cpu", "cuda", "mps"}
            Where the encoder runs.

        Returns
        -------
        Text2Map
            The fitted model.
        """
        tensors, header = read_checkpoint(path, CHECKPOINT_KIND)
        with translate_checkpoint_errors(path):
            arrays = {name: tensor.numpy() for name, tensor in dequantize_int8(tensors).items()}
            model = cls(settings=header["settings"], seed=header["seed"], device=device)
            model._initialise(header["settings"])
            model.extractor_ = TextFeatureExtractor(
                arrays["centre"], arrays["axes"], hashes=arrays["hashes"], idf=arrays["rarity"]
            )
            model.pca_ = MapPCA(arrays["mean_map"], arrays["patterns"], voxel_std=arrays["spread"])
            shape = len(arrays["keys"]), max(1, len(arrays["hashes"]))
            tfidf = sparse.csr_array((arrays["data"], arrays["indices"], arrays["rows"]), shape)
            model.examples_ = TextFeatures(embeddings=arrays["meaning"], tfidf=tfidf)
            model.study_count_, model.term_count_ = header["studies"], header["terms"]
            model.example_keys_, model.embedding_norms_ = arrays["keys"], arrays["reach"]
            model.dual_coef_ = arrays["weights"].T
        return model

    def _initialise(self, overrides: Mapping[str, Any]) -> Text2MapSettings:
        """Resolve the settings and load the encoder."""
        defaults = get_option("profile", self.profile, PROFILES)
        self.settings_ = Text2MapSettings.from_mapping({**defaults, **overrides})
        device = choose_device(self.device)
        self.encoder_: TextEncoder = TextEncoder(self.settings_.encoder).to(device)
        return self.settings_

    def _extract_features(self, texts: list[str]) -> TextFeatures:
        return self.extractor_.transform(texts, self.encoder_.embed_frozen(texts, self.progress))

    def _compute_kernel(self, left: TextFeatures, right: TextFeatures) -> np.ndarray:
        return compute_kernel(left, right, self.settings_.sharpness, self.settings_.wording_weight)

    def _predict_scores(self, features: TextFeatures, dual_coef: np.ndarray) -> list[np.ndarray]:
        """Return the (texts, components) scores and the (texts, replicates) bootstrap noise."""
        batches = gen_batches(max(1, len(features.embeddings)), ROW_BATCH_SIZE)
        kernels = (self._compute_kernel(features.select_rows(i), self.examples_) for i in batches)
        outputs = self.settings_.gain * np.vstack([kernel @ dual_coef for kernel in kernels])
        return np.hsplit(outputs, [len(self.pca_.components)])

    def _build_maps(self, texts: list[str], scores: np.ndarray, use_prior: bool) -> np.ndarray:
        maps = np.empty((len(texts), len(self.pca_.mean_map)), dtype=np.float32)
        for rows in gen_batches(len(texts), ROW_BATCH_SIZE):
            maps[rows] = self.pca_.inverse_transform(scores[rows])
        for row, text in zip(maps, texts, strict=True):
            row[:] = apply_laterality_prior(row, text, self.settings_.side_tilt if use_prior else 0)
        return maps

    def _denoise_targets(self, targets: np.ndarray, tfidf: sparse.csr_array) -> np.ndarray:
        """Return the fitted values of a regression that also reads the (studies, terms) `tfidf`."""
        embeddings = tfidf @ self.examples_.embeddings[self.study_count_ :][: self.term_count_]
        abstracts = TextFeatures(normalize(embeddings - embeddings.mean(axis=0)), tfidf)
        denoised, penalty = np.empty_like(targets), self.settings_.teacher_penalty
        for rows in self._split_blocks(len(targets)):
            titles, block = self.examples_.select_rows(rows), abstracts.select_rows(rows)
            gram = self._compute_kernel(titles, titles)
            compute_kernel(block, block, 2.0, self.settings_.term_weight, add_to=gram)
            denoised[rows] = targets[rows] - penalty * _solve_ridge(gram, penalty, targets[rows])
        return denoised

    def _fit_dual_coefficients(self, targets: np.ndarray) -> np.ndarray:
        """Return (examples, targets) coefficients that average one regression for each block."""
        dual_coef, blocks = np.empty_like(targets), self._split_blocks(len(targets))
        for rows in blocks:
            block, penalty = self.examples_.select_rows(rows), self.settings_.penalty / len(blocks)
            solution = _solve_ridge(self._compute_kernel(block, block), penalty, targets[rows])
            dual_coef[rows] = solution / len(blocks)
        return dual_coef

    def _split_blocks(self, row_count: int) -> list[np.ndarray]:
        shuffled = np.random.default_rng(self.seed).permutation(row_count)
        return np.array_split(shuffled, -(-row_count // MAX_BLOCK_SIZE))

    def _select_gain(self, dual_coef: np.ndarray, texts: list[str], maps: np.ndarray) -> float:
        """Return the member of `GAINS` whose predictions correlate best with `maps`."""
        scores = self._predict_scores(self._extract_features(texts), dual_coef)[0]
        scores, totals = scores / self.settings_.gain, dict.fromkeys(GAINS, 0.0)
        for gain, rows in product(GAINS, gen_batches(len(maps), ROW_BATCH_SIZE)):
            predictions = self.pca_.inverse_transform(gain * scores[rows])
            totals[gain] += correlate_maps(predictions, maps[rows]).sum()
        return max(GAINS, key=totals.__getitem__)


def hash_texts(texts: Iterable[str]) -> np.ndarray:
    """Return (texts,) 64-bit keys, which match a model's examples to a corpus or a vocabulary."""
    digests = b"".join(hashlib.sha256(text.encode()).digest()[:8] for text in texts)
    return np.frombuffer(digests, dtype="<i8").copy()


def _select_terms(terms: Terms, study_count: int, settings: Text2MapSettings) -> Terms:
    """Return the terms of at least `settings.fewest_studies` studies, and their TF-IDF."""
    names, counts = terms
    if counts.shape != (shape := (study_count, len(names))):
        raise ValueError(f"The term counts in `terms` must have shape {shape}, not {counts.shape}.")
    columns = np.flatnonzero(np.ravel((counts > 0).sum(axis=0)) >= settings.fewest_studies)
    selected = sparse.csr_array(counts, dtype=np.float32)[:, columns]
    if len(columns):
        selected = sparse.csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(selected))
    return [names[column] for column in columns], selected


def _solve_ridge(gram: np.ndarray, penalty: float, targets: np.ndarray) -> np.ndarray:
    """Return (gram + penalty I)⁻¹ targets. `gram` is overwritten, to avoid a copy."""
    gram[np.diag_indices_from(gram)] += penalty
    factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, targets, check_finite=False)

"""The paper's other baseline, through the `neuroquery` package, which is an optional extra."""

from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer

from voxelbridge.core.checkpoints import compute_fingerprint
from voxelbridge.core.paths import get_cache_directory, is_enabled
from voxelbridge.core.transfers import DataUnavailableError, call_with_retries
from voxelbridge.literature.data.corpus import Corpus
from voxelbridge.literature.data.terms import load_term_counts
from voxelbridge.literature.experiments import Predictor
from voxelbridge.literature.grid import resample_to_map


def refit_neuroquery(train: Corpus, components: int = 300) -> Predictor:
    """Fit NeuroQuery's regression to the term counts of titles, abstracts and keywords.

    For all training studies it takes about an hour and 9 GB, so the fit is cached.
    The released model also read the full texts.

    Parameters
    ----------
    train : Corpus
        Studies from NeuroQuery's corpus.
    components : int, default 300
        The number of components with which the regression smooths the terms.

    Returns
    -------
    callable
        From a list of texts to maps of shape (texts, voxels).
    """
    neuroquery = _import_neuroquery()
    terms, counts_by_source = load_term_counts(train.studies["id"].tolist())
    counts = sum(counts_by_source.values())
    tfidf = TfidfTransformer().fit(counts)
    regression_class = neuroquery.smoothed_regression.SmoothedRegression
    directory = _get_fit_directory(train, components, neuroquery.__version__)
    if not directory.exists():
        fitted = regression_class(n_components=components)
        fitted.fit(tfidf.transform(counts), train.maps())
        directory.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=directory.parent) as temporary_directory:
            fitted.to_data_dir(partial_directory := Path(temporary_directory, "fit"))
            if not directory.exists():  # another process may have finished the same fit meanwhile
                partial_directory.rename(directory)
    regression = regression_class.from_data_dir(directory)
    vectorizer = neuroquery.tokenization.TextVectorizer.from_vocabulary(
        terms, use_idf=False, norm=None, add_unigrams=False
    )
    return lambda texts: regression.predict(tfidf.transform(vectorizer.transform(texts)))


def released_neuroquery(folder: str | Path | None = None) -> Predictor:
    """Load the published NeuroQuery model, whose training data include our test studies.

    Parameters
    ----------
    folder : str or Path, optional
        The model's directory. By default the model is downloaded, once.

    Returns
    -------
    callable
        From a list of texts to z maps of shape (texts, voxels).
    """
    neuroquery = _import_neuroquery()
    if not folder:
        folder = Path(neuroquery.datasets.get_neuroquery_data_dir(), "neuroquery_model")
        if not folder.is_dir() and is_enabled("VOXELBRIDGE_OFFLINE"):
            raise DataUnavailableError(f"{folder} does not exist, and VOXELBRIDGE_OFFLINE is set.")
        call_with_retries(neuroquery.fetch_neuroquery_model)  # which returns at once if it exists
    predict = neuroquery.NeuroQueryModel.from_data_dir(folder).transform
    return lambda texts: np.stack([resample_to_map(predict([text])["z_map"][0]) for text in texts])


def _get_fit_directory(train: Corpus, component_count: int, package_version: str) -> Path:
    """Return where a fit is cached. Any change to this key discards users' cached fits."""
    peaks = train.peaks[["id", "x", "y", "z"]].to_numpy(float)
    key = compute_fingerprint(peaks, component_count, package_version)[:32]
    return get_cache_directory() / "neuroquery" / key


def _import_neuroquery() -> ModuleType:
    try:
        import neuroquery.smoothed_regression
        import neuroquery.tokenization
    except ModuleNotFoundError as error:
        advice = "Run `python course.py install neuroquery`, or `pip install neuroquery`."
        raise ValueError(f"This baseline needs the neuroquery package. {advice}") from error
    return neuroquery

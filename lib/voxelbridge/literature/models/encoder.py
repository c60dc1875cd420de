"""Text embeddings, from any Hugging Face encoder."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from sklearn.utils import gen_batches
from torch import Tensor, nn
from torch.backends.cpu import get_cpu_capability
from tqdm import tqdm

from voxelbridge.core.cache import KeyValueCache
from voxelbridge.core.checkpoints import compute_fingerprint
from voxelbridge.core.devices import use_seed
from voxelbridge.core.pretrained import load_pretrained
from voxelbridge.literature.data.simulation import QUALIFIERS, TITLE_FORMATS, TOPICS

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
TOY_ENCODER = "toy"
TEXT_BATCH_SIZE = 64
HAS_ONEDNN = torch.backends.mkldnn.is_available() and get_cpu_capability() == "AVX512"


def validate_texts(texts: str | Iterable[str]) -> list[str]:
    """Return `texts` as a list of non-empty strings. A single string is one text."""
    texts = [texts] if isinstance(texts, str) else list(texts)
    if not texts:
        raise ValueError("There are no texts: `texts` must hold at least one string.")
    for index, text in enumerate(texts):
        if not isinstance(text, str) or not text.strip():
            raise ValueError(f"Text {index} is empty or is not a string: {text!r}.")
    return texts


class TextEncoder(nn.Module):
    """A transformer with its tokeniser, which maps each text to one embedding.

    Parameters
    ----------
    name : str
        A Hugging Face name, a directory, or "toy" for a tiny untrained BERT that needs no download.
    pooling : {"mean", "pooler"}
        The mean of the token vectors, or BERT's pooler output, as in the paper.

    Attributes
    ----------
    tokenizer, transformer
        The Hugging Face objects.
    features : int
        The length of an embedding.
    max_tokens : int
        The length of the longest accepted text, in tokens.
    """

    def __init__(self, name: str, pooling: str = "mean") -> None:
        super().__init__()
        self.pooling = pooling
        parts = _build_toy_bert() if name == TOY_ENCODER else _load_transformer(name)
        self.tokenizer, self.transformer = parts
        self.features: int = self.transformer.config.hidden_size
        position_count = getattr(self.transformer.config, "max_position_embeddings", 512)
        self.max_tokens: int = min(self.tokenizer.model_max_length, position_count)
        self.eval()

    def forward(self, texts: list[str]) -> Tensor:
        """Embed one batch, with gradients.

        Parameters
        ----------
        texts : list of str
            The batch. Lengths are not checked.

        Returns
        -------
        Tensor of shape (texts, features)
        """
        tokens = self.tokenizer(texts, padding=True, return_tensors="pt")
        output = self.transformer(**tokens.to(self.transformer.device))
        if self.pooling == "mean":
            return mean_pool(output.last_hidden_state, tokens["attention_mask"])
        if getattr(output, "pooler_output", None) is None:
            raise ValueError("This encoder has no pooler. Use pooling='mean'.")
        return output.pooler_output

    def count_tokens(self, texts: list[str]) -> np.ndarray:
        """Count each text's tokens, special tokens included.

        Parameters
        ----------
        texts : list of str
            Texts of any length.

        Returns
        -------
        ndarray of shape (texts,)
        """
        return np.array([len(ids) for ids in self.tokenizer(texts, verbose=False)["input_ids"]])

    def validate_lengths(self, texts: list[str], limit: int | None = None) -> np.ndarray:
        """Raise ValueError for a text that is too long: texts are never truncated.

        Parameters
        ----------
        texts : list of str
            The texts to check.
        limit : int, optional
            A limit in tokens, which applies if it is below `max_tokens`.

        Returns
        -------
        ndarray of shape (texts,)
            The token counts.
        """
        counts = self.count_tokens(texts)
        limit = min(limit or self.max_tokens, self.max_tokens)
        if counts.max() > limit:
            problem = f"Text {counts.argmax()} is {counts.max()} tokens long"
            raise ValueError(f"{problem}, and at most {limit} can be read. Shorten it.")
        return counts

    def embed(self, texts: str | Iterable[str], progress: bool = False) -> np.ndarray:
        """Embed texts in batches, with dropout off.

        Parameters
        ----------
        texts : str or iterable of str
            Non-empty texts of at most `max_tokens` tokens.
        progress : bool
            Whether to show a progress bar.

        Returns
        -------
        float32 ndarray of shape (texts, features)
        """
        texts = validate_texts(texts)
        embeddings = np.empty((len(texts), self.features), dtype=np.float32)
        for rows, batch in self._embed_batches(texts, progress):
            embeddings[rows] = batch
        return embeddings

    def embed_cached(self, texts: Sequence[str], progress: bool = False) -> np.ndarray:
        """Embed texts through the disk cache, which computes each text once for these weights.

        The cache stores hashes of texts, not texts. It is written after each batch, so an
        interrupted call resumes.

        Parameters
        ----------
        texts : sequence of str
            Non-empty texts of at most `max_tokens` tokens.
        progress : bool
            Whether to show a progress bar.

        Returns
        -------
        float32 ndarray of shape (texts, features)
        """
        texts = validate_texts(texts)
        # Stored format: the SHA-256 digest of a text -> the bytes of its float32 embedding.
        keys = {text: hashlib.sha256(text.encode()).digest() for text in texts}
        cache = KeyValueCache(f"embeddings/{self.compute_identity()[:32]}", optional=True)
        cached = cache.get(keys.values())
        if missing := [text for text in keys if keys[text] not in cached]:
            self.validate_lengths(texts)  # so that an error gives an index into `texts`
            for rows, batch in self._embed_batches(missing, progress):
                new = {keys[missing[i]]: row.tobytes() for i, row in zip(rows, batch, strict=True)}
                cache.put(new)
                cached |= new
        return np.stack([np.frombuffer(cached[keys[text]], dtype=np.float32) for text in texts])

    def embed_frozen(self, texts: list[str], progress: bool = False) -> np.ndarray:
        """Embed texts through the cache, unless they are too few to repay hashing the weights.

        Parameters
        ----------
        texts : list of str
            Non-empty texts of at most `max_tokens` tokens.
        progress : bool
            Whether to show a progress bar for more than one batch.

        Returns
        -------
        float32 ndarray of shape (texts, features)
        """
        is_one_batch = len(texts) <= TEXT_BATCH_SIZE
        return self.embed(texts) if is_one_batch else self.embed_cached(texts, progress)

    def compute_identity(self) -> str:
        """Hash the weights, vocabulary and pooling, since a model's name does not fix them.

        Returns
        -------
        str
            A hexadecimal digest, which names the embedding cache and feeds checkpoint names.
        """
        return compute_fingerprint(self.state_dict(), self.tokenizer.get_vocab(), self.pooling)

    @torch.no_grad()
    def _embed_batches(self, texts: list[str], progress: bool) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield the indices into `texts` of each batch, and its embeddings."""
        self.eval()
        # Texts of similar length share a batch, which minimises padding.
        order = np.argsort(self.validate_lengths(texts), kind="stable")
        batches = [order[batch] for batch in gen_batches(len(texts), TEXT_BATCH_SIZE)]
        for rows in tqdm(batches, "Embedding", leave=False, mininterval=0.5, disable=not progress):
            yield rows, self([texts[row] for row in rows]).cpu().numpy()


class OneDNNLinear(nn.Linear):
    """A linear layer run by oneDNN. PyTorch's default BLAS does not use an AMD CPU's AVX-512."""

    def forward(self, inputs: Tensor) -> Tensor:
        """Apply the layer, through oneDNN if `inputs` is float32 on the CPU."""
        is_cpu_float32 = inputs.is_cpu and inputs.dtype == self.weight.dtype == torch.float32
        if HAS_ONEDNN and is_cpu_float32 and not torch.is_autocast_enabled("cpu"):
            return super().forward(inputs.contiguous().to_mkldnn()).to_dense()
        return super().forward(inputs)


def mean_pool(token_vectors: Tensor, attention_mask: Tensor) -> Tensor:
    """Average each text's token vectors, excluding padding.

    Parameters
    ----------
    token_vectors : Tensor of shape (texts, tokens, features)
        The transformer's last hidden state.
    attention_mask : Tensor of shape (texts, tokens)
        1 for a real token, and 0 for padding.

    Returns
    -------
    Tensor of shape (texts, features)
    """
    is_real = attention_mask[..., None]
    return (token_vectors * is_real).sum(dim=1) / is_real.sum(dim=1)


@use_seed(0)  # a checkpoint may lack the pooler, which is then initialised at random
def _load_transformer(name: str) -> tuple[Any, Any]:
    tokenizer, model = load_pretrained(name, transformers.AutoModel, torch.float32, "text encoder")
    for layer in model.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = OneDNNLinear
    return tokenizer, model


def _build_toy_bert() -> tuple[Any, Any]:
    """Build a tiny untrained BERT whose vocabulary is the simulated corpus's words."""
    phrases = [phrase for topic in TOPICS.values() for phrase in topic.phrases]
    words = sorted(set(" ".join([*phrases, *TITLE_FORMATS, *QUALIFIERS]).lower().split()))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    tokenizer = transformers.BertTokenizer(vocab={token: i for i, token in enumerate(tokens)})
    config = transformers.BertConfig(
        vocab_size=len(tokens),
        hidden_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=64,
    )
    with use_seed(0):
        return tokenizer, transformers.BertModel(config)

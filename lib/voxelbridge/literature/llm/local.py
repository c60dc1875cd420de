"""Batched generation on this machine. A batch's common prefix is computed and stored once."""

import inspect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from voxelbridge.core.devices import choose_device, choose_precision
from voxelbridge.core.pretrained import load_pretrained
from voxelbridge.literature.llm.messages import Prompt, Reply

MAX_BATCH_SIZE = 128
MAX_BATCH_TOKENS = 12_000  # unshared tokens in a batch, replies included; this bounds the memory
TOP_K = 40
SHARED_ATTENTION = "voxelbridge_shared_prefix"
# These have plain causal attention in every layer. Others are batched without sharing.
SHARING_ARCHITECTURES = ("llama", "qwen2", "qwen3")


class LocalModel:
    """A backend that runs a chat model from Hugging Face or from a directory."""

    def __init__(self, name: str, device: str = "auto", precision: str = "auto") -> None:
        self.device = choose_device(device)
        if precision == "auto" and self.device.type == "cpu":
            precision = "bfloat16" if torch.cpu._is_avx512_bf16_supported() else precision
        dtype = choose_precision(self.device, precision)
        self.tokenizer, self.network = load_pretrained(
            name, transformers.AutoModelForCausalLM, dtype, "language model"
        )
        if not self.tokenizer.chat_template:
            raise ValueError(f"{name} has no chat template. Choose an instruction-tuned model.")
        self.network.to(self.device)
        config = self.network.config
        has_window = getattr(config, "sliding_window", None)
        self.shares_prefix = config.model_type in SHARING_ARCHITECTURES and not has_window
        if self.shares_prefix:  # the registries are process-wide, so only such a model changes them
            masks = transformers.AttentionMaskInterface()
            masks.register(SHARED_ATTENTION, masks["eager"])
            transformers.AttentionInterface.register(SHARED_ATTENTION, _compute_attention)
            self.network.set_attn_implementation(SHARED_ATTENTION)
        default_length = self.tokenizer.model_max_length
        self.context_length = getattr(config, "max_position_embeddings", default_length)
        eos = self.network.generation_config.eos_token_id
        self.eos_ids = {self.tokenizer.eos_token_id, *(eos if isinstance(eos, list) else [eos])}
        arguments = inspect.signature(self.network.forward).parameters
        self._cache_argument = "cache" if "cache" in arguments else "past_key_values"
        self._prefix_tokens: list[int] = []
        self._prefix = self._create_cache()

    def generate_replies(self, prompts: Sequence[Prompt]) -> Iterator[dict[int, Reply]]:
        """Yield each batch's replies, by their prompt's index."""
        tokens = [self._tokenize_prompt(prompt) for prompt in prompts]
        histories = [str(prompt.messages[:-1]) for prompt in prompts]
        # Prompts of similar length share a batch, which minimises padding.
        order = sorted(range(len(prompts)), key=lambda row: (histories[row], len(tokens[row])))
        for _, group in itertools.groupby(order, histories.__getitem__):
            rows = list(group)
            prefix = _find_common_prefix([tokens[i][:-1] for i in rows if self.shares_prefix])
            max_length = max(len(tokens[i]) + prompts[i].max_tokens for i in rows) - len(prefix)
            batch_size = min(MAX_BATCH_SIZE, max(1, MAX_BATCH_TOKENS // max_length))
            for batch in np.array_split(rows, -(-len(rows) // batch_size)):
                suffixes = [tokens[i][len(prefix) :] for i in batch]
                replies = self._generate_batch(prefix, suffixes, [prompts[i] for i in batch])
                yield dict(zip(batch.tolist(), replies, strict=True))

    def _tokenize_prompt(self, prompt: Prompt) -> list[int]:
        messages = []
        for message in prompt.messages:
            text = message["content"]
            for marker in self.tokenizer.get_added_vocab():  # in a text, these would end the turn
                text = text.replace(marker, " ") if marker.strip() else text
            messages.append({**message, "content": text})
        tokens = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=False
        )
        if len(tokens) + prompt.max_tokens > self.context_length:
            raise ValueError(
                f"A prompt of {len(tokens):,} tokens and max_tokens={prompt.max_tokens} do not fit "
                f"in the {self.context_length:,} tokens of this model's context. Shorten it."
            )
        return tokens

    @torch.inference_mode()
    def _generate_batch(
        self, prefix: list[int], suffixes: list[list[int]], prompts: list[Prompt]
    ) -> list[Reply]:
        """Generate a reply to each prompt, whose tokens are `prefix` and then its suffix."""
        extra = {"prefix": self._encode_prefix(prefix)} if prefix else {}
        width = max(map(len, suffixes))
        ids = torch.tensor([[0] * (width - len(row)) + row for row in suffixes], device=self.device)
        starts = torch.tensor([width - len(row) for row in suffixes], device=self.device)
        mask = torch.arange(width, device=self.device) >= starts[:, None]
        # Each prompt has its own random numbers, so its reply does not depend on its batch.
        random_generators = [np.random.default_rng(list(prompt.digest())) for prompt in prompts]
        outputs: list[list[int]] = [[] for _ in prompts]
        active, cache = list(range(len(prompts))), self._create_cache()
        while active:
            positions = (len(prefix) + mask.cumsum(dim=1) - 1).clamp(min=0)[:, -ids.shape[1] :]
            logits = self._run_network(
                ids, cache, attention_mask=mask, position_ids=positions, **extra
            )
            temperatures = [prompts[row].temperature for row in active]
            draws = [random_generators[row].random() for row in active]
            next_ids, keep = _sample_tokens(logits, temperatures, draws), []
            for index, (row, token) in enumerate(zip(active, next_ids.tolist(), strict=True)):
                outputs[row].append(token)
                if token not in self.eos_ids and len(outputs[row]) < prompts[row].max_tokens:
                    keep.append(index)
            if len(keep) < len(active):
                cache.reorder_cache(torch.tensor(keep, dtype=torch.long, device=self.device))
            active = [active[index] for index in keep]
            ids, mask = next_ids[keep, None], torch.nn.functional.pad(mask[keep], (0, 1), value=1)
        texts = self.tokenizer.batch_decode(outputs, skip_special_tokens=True)
        return [
            Reply(text.strip(), "complete" if output[-1] in self.eos_ids else "cut off")
            for text, output in zip(texts, outputs, strict=True)
        ]

    def _encode_prefix(self, tokens: list[int]) -> Any:
        """Return the key-value cache of `tokens`, reusing what they share with the last prefix."""
        cached_count = len(_find_common_prefix([self._prefix_tokens, tokens]))
        self._prefix_tokens = []  # an interruption below must not leave a partial prefix valid
        if not cached_count:
            self._prefix = self._create_cache()
        elif excess_count := self._prefix.get_seq_length() - cached_count:
            self._prefix.crop(-excess_count)
        if tokens[cached_count:]:
            self._run_network(
                torch.tensor([tokens[cached_count:]], device=self.device), self._prefix
            )
        self._prefix_tokens = tokens
        return self._prefix

    def _create_cache(self) -> Any:
        return transformers.DynamicCache(config=self.network.config)

    def _run_network(self, ids: Tensor, cache: Any, **inputs: Any) -> Tensor:
        """Return the (rows, vocabulary) logits of the next token, and extend `cache` in place."""
        inputs[self._cache_argument] = cache
        return self.network(ids, use_cache=True, logits_to_keep=1, **inputs).logits[:, -1]


def _find_common_prefix(rows: list[list[int]]) -> list[int]:
    common = itertools.takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))
    return [column[0] for column in common]


def _sample_tokens(logits: Tensor, temperatures: list[float], draws: list[float]) -> Tensor:
    """Sample each row's token among its `TOP_K` most probable, by inverse transform sampling."""
    top_logits, tokens = logits.topk(TOP_K)
    if not top_logits[:, 0].isfinite().all():
        raise FloatingPointError("The language model overflowed. Use precision='float32'.")
    temperature, draw = torch.tensor([temperatures, draws], device=logits.device)[..., None]
    cumulative = (top_logits.float() / temperature.clamp(min=1e-6)).softmax(dim=1).cumsum(dim=1)
    rank = (cumulative < draw).sum(dim=1, keepdim=True).clamp(max=TOP_K - 1) * (temperature > 0)
    return tokens.gather(1, rank)[:, 0]


def _compute_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor,
    scaling: float,
    prefix: Any = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """Attend to each row's own tokens, and to one copy of the prefix that all rows follow."""
    rows, heads, steps, features = query.shape
    grouped = (query * scaling).reshape(rows, key.shape[1], -1, features)  # heads that share keys
    scores = grouped @ key.mT + attention_mask.repeat(1, 1, heads // key.shape[1], 1)
    if prefix is None:
        output = scores.softmax(dim=-1) @ value
    else:
        layer = prefix.layers[module.layer_idx]
        prefix_scores = torch.einsum("bhqf,hpf->bhqp", grouped, layer.keys[0])
        weights = torch.cat([prefix_scores, scores], dim=-1).softmax(dim=-1)
        on_prefix, on_suffix = weights.split([prefix_scores.shape[-1], scores.shape[-1]], dim=-1)
        output = torch.einsum("bhqp,hpf->bhqf", on_prefix, layer.values[0]) + on_suffix @ value
    return output.reshape(rows, heads, steps, features).transpose(1, 2), None

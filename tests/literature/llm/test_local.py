"""The local backend, against transformers' own one-at-a-time generation."""

import runpy

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from voxelbridge.literature import ChatModel, Prompt, conversation
from voxelbridge.literature.llm import local
from voxelbridge.literature.llm.local import LocalModel

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WORDS = [f"w{number}" for number in range(60)]
TEMPLATE = "{% for m in messages %}{{ m.role }} {{ m.content }} <end> {% endfor %}assistant"


@pytest.fixture(scope="module", params=["llama", "gpt2"])
def model_directory(request, tmp_path_factory):
    """A tiny random chat model, of a kind that shares its prefix and of one that does not."""
    tokens = ["<unk>", "<end>", "system", "user", "assistant", *WORDS]
    core = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({token: i for i, token in enumerate(tokens)}, "<unk>")
    )
    core.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<end>", unk_token="<unk>", chat_template=TEMPLATE
    )
    grouped = (
        {"num_key_value_heads": 2, "intermediate_size": 32} if request.param == "llama" else {}
    )
    config = transformers.AutoConfig.for_model(
        request.param,
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=4,
        max_position_embeddings=128,
        initializer_range=0.4,
        bos_token_id=0,
        eos_token_id=1,
        **grouped,
    )
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp(request.param)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(path)
    tokenizer.save_pretrained(path)
    return str(path)


def build_prompt(text, **settings):
    return Prompt(conversation("w1 w2", [("w3", "w4 w5")], text), **{"max_tokens": 12, **settings})


def collect_replies(model, prompts):
    by_index = {i: reply for batch in model.generate_replies(prompts) for i, reply in batch.items()}
    return [by_index[i] for i in range(len(prompts))]


def generate_reference(name, prompts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    network = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    for prompt in prompts:
        inputs = tokenizer.apply_chat_template(
            prompt.messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
        )
        ids = inputs["input_ids"]
        new = network.generate(
            ids, attention_mask=torch.ones_like(ids), max_new_tokens=prompt.max_tokens
        )[0, ids.shape[1] :]
        ending = "complete" if new[-1] == tokenizer.eos_token_id else "cut off"
        yield tokenizer.decode(new, skip_special_tokens=True).strip(), ending


def test_batched_generation_matches_transformers(model_directory, monkeypatch):
    monkeypatch.setattr(local, "MAX_BATCH_SIZE", 16)
    rng = np.random.default_rng(0)
    prompts = [
        build_prompt(" ".join(rng.choice(WORDS, n % 9 + 1)), max_tokens=10 + n) for n in range(40)
    ]
    prompts.insert(5, Prompt([{"role": "user", "content": "w9"}], 5))
    model = LocalModel(model_directory, "cpu", "float32")
    expected = list(generate_reference(model_directory, prompts))
    assert len(set(expected)) > 20
    assert not model.shares_prefix or {ending for _, ending in expected} == {"complete", "cut off"}
    assert collect_replies(model, prompts) == expected
    assert [collect_replies(model, [prompt])[0] for prompt in prompts[:8]] == expected[:8]


@pytest.mark.parametrize("precision", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_generation_mostly_matches_on_each_device_and_precision(model_directory, device, precision):
    prompts = [build_prompt(" ".join(WORDS[n : n + n % 5 + 1]), max_tokens=2) for n in range(30)]
    pairs = zip(
        collect_replies(LocalModel(model_directory, device, precision), prompts),
        generate_reference(model_directory, prompts),
        strict=True,
    )
    assert (
        np.mean([actual == expected for actual, expected in pairs]) > 0.7
    )  # rounding turns near ties


def test_sampled_reply_depends_on_seed_and_not_on_batch(model_directory):
    model = LocalModel(model_directory, "cpu", "float32")
    prompts = [
        build_prompt("w7 " * (seed % 3 + 1), temperature=1.0, seed=seed) for seed in range(9)
    ]
    batched = collect_replies(model, prompts)
    assert batched == [collect_replies(model, [prompt])[0] for prompt in prompts]
    assert len(set(batched)) > 3


@given(st.floats(0.3, 2))
def test_sample_tokens_follows_softmax(temperature):
    logits = torch.linspace(0, -8, local.TOP_K)
    draws = (np.arange(2000) + 0.5) / 2000
    tokens = local._sample_tokens(logits.expand(2000, -1), [temperature] * 2000, draws.tolist())
    frequencies = tokens.bincount(minlength=local.TOP_K) / 2000
    assert torch.allclose(frequencies, (logits / temperature).softmax(0), atol=1e-3)


def test_tokenize_prompt_removes_markers_and_rejects_overlong_prompt(model_directory):
    model = LocalModel(model_directory, "cpu")
    assert model._tokenize_prompt(build_prompt("w1 <end> w2")).count(1) == model._tokenize_prompt(
        build_prompt("w1")
    ).count(1)
    with pytest.raises(ValueError, match="do not fit in the 128"):
        collect_replies(model, [build_prompt("w1 " * 120)])


def test_chat_model_loads_directory_and_names_missing_one(model_directory, tmp_path):
    assert ChatModel(model_directory, precision="float32").reply([build_prompt("w8")]) == list(
        generate_reference(model_directory, [build_prompt("w8")])
    )
    with pytest.raises(OSError, match="Could not load the language model"):
        ChatModel(str(tmp_path / "nothing" / "here")).reply([build_prompt("w8")])


@pytest.mark.real_model
def test_smollm_batch_matches_transformers():
    examples = [("France", "Paris"), ("Japan", "Tokyo")]
    countries = ["Italy", "the Russian Federation", "Egypt"]
    prompts = [
        Prompt(conversation("Name the capital.", examples, country), 8) for country in countries
    ]
    replies = ChatModel(SMALL, precision="float32").reply(prompts)
    assert replies == list(generate_reference(SMALL, prompts))
    assert "Rome" in replies[0].text


def test_import_registers_no_attention_implementation(monkeypatch):
    registered = []
    for interface in transformers.AttentionInterface, transformers.AttentionMaskInterface:
        monkeypatch.setattr(interface, "register", lambda *arguments: registered.append(arguments))
    runpy.run_path(local.__file__)
    assert not registered

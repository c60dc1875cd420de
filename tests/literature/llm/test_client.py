import pytest

from voxelbridge.core.cache import KeyValueCache
from voxelbridge.literature import ChatModel, Prompt


def build_prompt(text, **settings):
    return Prompt([{"role": "user", "content": text}], **settings)


@pytest.mark.parametrize("address", ["localhost:8000", "http://me:pw@localhost", "http://h/?key=1"])
def test_chat_model_rejects_invalid_or_secret_endpoint(address):
    with pytest.raises(ValueError, match="An endpoint"):
        ChatModel("m", address)


def test_reply_resumes_interrupted_job_from_cache(make_scripted_chat):
    def stop_at_third(prompt):
        if prompt.seed == 2:
            raise KeyboardInterrupt
        return f"reply {prompt.seed}"

    prompts = [build_prompt("w1", seed=seed) for seed in (0, 1, 2, 3, 3)]
    with pytest.raises(KeyboardInterrupt):
        make_scripted_chat(stop_at_third).reply(prompts)
    resumed = make_scripted_chat(lambda prompt: f"reply {prompt.seed}")
    assert [reply.text[-1] for reply in resumed.reply(prompts)] == list("01233")
    assert [prompt.seed for prompt in resumed.asked] == [2, 3]
    resumed.reply(
        [build_prompt("w1", temperature=0.5), build_prompt("w1", max_tokens=3), build_prompt("w2")]
    )
    resumed.name = "another model"
    resumed.reply(prompts[:1])
    assert len(resumed.asked) == 6


def test_replies_cache_key_and_value_are_stable():
    key = bytes.fromhex("02edcc7ab050d34b602be247d9bb91818245c493812c30c86fb9bcbb826505f7")
    prompt = build_prompt("naïve pain", max_tokens=12, temperature=1, seed=3)
    assert ChatModel("toy").reply([prompt]) == [("naïve", "complete")]
    assert KeyValueCache("replies").get([key]) == {key: b'["na\\u00efve", "complete"]'}

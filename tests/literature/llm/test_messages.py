from voxelbridge.literature import Prompt


def test_prompt_digest_is_stable():
    prompt = Prompt([{"role": "user", "content": "naïve pain"}], 12, 1, 3)
    assert [prompt.digest(salt).hex() for salt in ("", "salt")] == [
        "5cd42f2d98959b63bcd04ae0befe01f93680c65dfe8a5c333717791cfeaa85c5",
        "f9458d399e944e8cc4a4f5d4d9917cfb6fb2c8ca9422ce9cd314e510be742e5d",
    ]

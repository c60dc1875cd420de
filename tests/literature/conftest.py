import pytest

from voxelbridge import literature
from voxelbridge.literature.llm import Reply


@pytest.fixture
def make_scripted_chat():
    """A factory of ChatModels that reply with `answer(prompt)` and log prompts in `.asked`."""

    def make_chat(answer):
        class Backend:
            def generate_replies(self, prompts):
                for index, prompt in enumerate(prompts):
                    chat.asked.append(prompt)
                    reply = answer(prompt)
                    yield {index: reply if isinstance(reply, Reply) else Reply(reply)}

        chat = literature.ChatModel("scripted", progress=False)
        chat._backend, chat.asked = Backend(), []
        return chat

    return make_chat


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A librarian of the simulated literature, whose first title contains a script tag."""
    corpus = literature.simulate_corpus(400)
    corpus.studies.loc[0, "title"] = "Pain <script>alert(1)</script> painful heat"
    corpus.studies["pmid"] = corpus.studies["id"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VOXELBRIDGE_CACHE", str(tmp_path_factory.mktemp("cache")))
        model = literature.Text2Map("smoke").fit(corpus.titles, corpus.maps())
    return literature.Librarian(model, corpus)

"""Build the language model, the text model and the study samples for lessons 09 to 11."""

import copy

import numpy as np

from voxelbridge import literature
from voxelbridge.classroom.parameters import ChatParameters, RefinementParameters
from voxelbridge.classroom.shipped import can_use_shipped, load_training_terms
from voxelbridge.core.downloads import load_if_available
from voxelbridge.literature.chat2brain.chataug import load_matching_texts
from voxelbridge.literature.experiments import SHIPPED_SIZES
from voxelbridge.literature.llm import CHAT_MODELS, TOY_MODEL
from voxelbridge.literature.models.encoder import MINILM, TOY_ENCODER
from voxelbridge.literature.models.loading import MODELS, TextModel

SAMPLE_SIZES = {"smoke": (16, 8), "quick": (40, 30)}  # training and test studies; "paper" uses all


class ChatSetup:
    """The models and study samples that a lesson's parameters select.

    Parameters
    ----------
    parameters : ChatParameters
        The `parameters` attribute of a `Lesson` from 09 to 11.
    corpus : Corpus
        The studies.

    Attributes
    ----------
    chat : ChatModel
        The language model.
    encoder : str
        The name of the text encoder for retrieval and audits.
    model_name : str
        "Text2Brain" or "Text2Map".
    use_shipped : bool
        Whether the recorded experiment's scores apply to these parameters and this corpus.
    train, validation, test : Corpus
        The corpus's split.
    few_train, few_test : Corpus
        The samples of `train` and `test` that the language model processes in this run.
    """

    def __init__(self, parameters: ChatParameters, corpus: literature.Corpus) -> None:
        self.parameters, self.corpus = parameters, corpus
        if getattr(parameters, "neuroquery", "") == "refit" and not corpus.is_neuroquery:
            raise ValueError(f"neuroquery='refit' needs NeuroQuery's abstracts, not {corpus.name}.")
        profile, name = parameters.profile, parameters.chat_model
        is_offline = corpus.simulated or profile == "smoke"
        if name == "auto":
            name = TOY_MODEL if is_offline else CHAT_MODELS[profile]
        options = parameters.model_dump(include={"max_requests", "device"})
        self.chat = literature.ChatModel(name, parameters.endpoint, **options)
        self.encoder = TOY_ENCODER if is_offline else MINILM
        self.model_name = MODELS[parameters.text_model].__name__
        self.use_shipped = can_use_shipped("chat2brain", parameters, corpus)
        sample = corpus.sample(200) if profile == "smoke" else corpus
        self.train, self.validation, self.test = sample.split()
        train_count, test_count = SAMPLE_SIZES.get(profile, (len(corpus), len(corpus)))
        if profile == "quick" and parameters.recompute:
            train_count, test_count = SHIPPED_SIZES
        self.few_train = self.train.sample(getattr(parameters, "train_studies", 0) or train_count)
        self.few_test = self.test.sample(parameters.test_studies or test_count)

    def __repr__(self) -> str:
        source = "the recorded experiment" if self.use_shipped else "this run"
        return f"Language model: {self.chat}. The results come from {source}."

    def texts(self) -> literature.AugmentedTexts:
        """Generate ChatAUG's texts, starting from the shipped ones where they apply.

        Returns
        -------
        AugmentedTexts
            Texts for `few_train` and `few_test`.
        """
        ids = [*self.few_train.studies["id"], *self.few_test.studies["id"]]
        studies = self.corpus.select(self.corpus.studies["id"].isin(ids))
        is_allowed = can_use_shipped("chataug", self.parameters, self.corpus)
        shipped = load_matching_texts(studies, self.chat) if is_allowed else None
        if shipped is not None and not self.use_shipped:
            print("Loaded the shipped ChatAUG texts, which this language model generated.")
        return literature.augment(studies, self.chat, encoder=self.encoder, start_from=shipped)

    def network(self) -> TextModel:
        """Build the text model that the `text_model` parameter names.

        Returns
        -------
        Text2Brain or Text2Map
            An unfitted model.
        """
        parameters = self.parameters
        settings = {"encoder": TOY_ENCODER} if self.encoder == TOY_ENCODER else None
        options = parameters.model_dump(include={"seed", "device"})
        if parameters.text_model == "text2brain":
            options["checkpoint_dir"] = parameters.checkpoint_dir
        return MODELS[parameters.text_model](parameters.profile, settings=settings, **options)

    def fitted(self) -> TextModel:
        """Load the shipped text model if it applies, or else fit one.

        Returns
        -------
        Text2Brain or Text2Map
            A model fitted to all of `train`.
        """
        name = self.parameters.text_model
        if can_use_shipped(name, self.parameters, self.corpus):
            if not self.use_shipped:
                print(f"Loaded the shipped {self.model_name}.")
            return literature.load_model(name, self.parameters.device)
        print(f"Fitting {self.model_name} to {len(self.train):,} studies.")
        validation_data = self.validation.titles, self.validation.targets()
        model, data = self.network(), (self.train.titles, self.train.targets(), validation_data)
        if isinstance(model, literature.Text2Map):
            return model.fit(*data, load_training_terms(self.train, self.parameters.profile))
        return model.fit(*data)

    def tasks(self) -> dict[str, np.ndarray]:
        """Load the HCP's task maps.

        Returns
        -------
        dict of str to ndarray of shape (voxels,)
            Empty if the corpus is simulated or the maps are unavailable.
        """
        return {} if self.corpus.simulated else load_if_available(literature.load_hcp) or {}

    def refiners(self) -> dict[str, literature.Text2Semantics]:
        """Build Text2Semantics over the training titles, for lessons 10 and 11.

        Returns
        -------
        dict of str to Text2Semantics
            "search" does not use the language model, and "chat" does.
        """
        assert isinstance(self.parameters, RefinementParameters)
        options = self.parameters.model_dump(include={"rounds", "search", "seed"})
        options["encoder"] = self.encoder
        chat = literature.Text2Semantics(self.train.titles, self.chat, **options)
        search = copy.copy(chat)  # a shallow copy shares the encoder and the index
        search.rounds = 0
        return {"search": search, "chat": chat}

"""Chat2Brain's two uses of a language model: ChatAUG and Text2Semantics."""

import lazy_loader

# `literature.chataug` is looked up here. It loads torch, so it is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["chataug"])

"""Language models behind one interface: `ChatModel.reply` takes prompts and returns replies."""

from voxelbridge.literature.llm.client import CHAT_MODELS, TOY_MODEL, ChatModel
from voxelbridge.literature.llm.messages import Prompt, Reply, conversation

__all__ = ["CHAT_MODELS", "TOY_MODEL", "ChatModel", "Prompt", "Reply", "conversation"]

"""Chat models that follow a script, and a callback that hears flags."""

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

from veraguard import Verifier
from veraguard.verifiers.claims import Assessment

CHUNKS = ["Ice is cold. The moon", " is made of", " cheese. Fire", " is hot."]
KEPT = "Ice is cold. Fire is hot."


class Scripted(BaseChatModel):
    """`reply` takes the messages, and gives the chunks or their contents."""

    reply: object
    _llm_type = property(lambda self: "scripted")

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        for each in self.reply(messages):
            chunk = each if isinstance(each, AIMessageChunk) else AIMessageChunk(each)
            yield ChatGenerationChunk(message=chunk.model_copy())

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return generate_from_stream(self._stream(messages))

    def bind_tools(self, tools, **kwargs):
        return self.bind(tools=tools)


def saying(*chunks):
    return Scripted(reply=lambda messages: chunks)


class Flags(BaseCallbackHandler):
    def __init__(self):
        self.heard, self.events = [], []

    def on_custom_event(self, name, data, **kwargs):
        self.events.append(data)
        self.heard.append((name, data["text"], data["start"], data["score"]))


def recording_verifier(contexts):
    class Backend:
        def assess(self, claims):
            contexts.extend(claim.context for claim in claims)
            return [Assessment(0.02 if "cheese" in claim.text else 0.98) for claim in claims]

    return Verifier(Backend, "recording")

"""How chat models and products spell reasoning, tool calls and citations. Case never matters."""

from typing import NamedTuple


class Enclosure(NamedTuple):
    """Text that runs from `opener` to the first of `closers`. With no closers it is a lone tag."""

    reason: str
    opener: str
    closers: tuple[str, ...] = ()


class Citation(NamedTuple):
    """A reference to a source: `opener`, then text that matches `inside`, then `closer`."""

    opener: str
    inside: str
    closer: str
    anywhere: bool = True  # if not, it could be ordinary words unless it ends its sentence


def _elements(reason: str, names: str) -> list[Enclosure]:
    """XML elements, with and without attributes."""
    return [
        Enclosure(reason, f"<{name}{end}", (f"</{name}>",))
        for name in names.split()
        for end in "> "
    ]


def _reasoning(opener: str, *closers: str) -> Enclosure:
    return Enclosure("reasoning", opener, closers)


def _call(opener: str, *closers: str) -> Enclosure:
    return Enclosure("tool_call", opener, closers)


# These also end text that is not reasoning, so alone they say nothing about what came before.
GENERAL_CLOSERS = ("<|end|>", "<|call|>", "</details>")

ENCLOSURES = (
    *_elements("reasoning", "think"),  # DeepSeek, Qwen, GLM, Granite, Phi, Perplexity
    *_elements("reasoning", "thinking scratchpad"),  # Claude, Nova
    *_elements("reasoning", "thought reasoning reflection inner_monologue seed:think mm:think"),
    _reasoning("[THINK]", "[/THINK]"),  # Mistral
    _reasoning("◁think▷", "◁/think▷"),  # Kimi
    _reasoning("<|channel|>analysis", "<|end|>", "<|call|>", "<|channel|>final"),  # gpt-oss
    _reasoning("<|channel>thought", "<channel|>"),  # Gemma
    _reasoning("<|START_THINKING|>", "<|END_THINKING|>"),  # Cohere
    _reasoning("<|begin_of_thought|>", "<|end_of_thought|>"),  # OpenThinker
    _reasoning("<|inner_prefix|>", "<|inner_suffix|>"),  # Apertus
    _reasoning('<details type="reasoning"', "</details>"),  # Open WebUI
    *_elements("tool_call", "tool_call tool_calls"),  # Qwen, Hermes, GLM, Granite
    *_elements("tool_call", "function_calls invoke tool_use use_mcp_tool"),  # Claude
    *_elements("tool_call", "function_call tool_code toolcall minimax:tool_call seed:tool_call"),
    *_elements("tool_call", "｜DSML｜function_calls ｜DSML｜tool_calls"),  # DeepSeek
    _call("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"),  # DeepSeek
    _call("<｜tool▁call▁begin｜>", "<｜tool▁call▁end｜>"),
    _call("<function=", "</function>"),  # Llama, Qwen
    _call("<|python_tag|>", "<|eom_id|>", "<|eot_id|>"),  # Llama
    _call("<|python_start|>", "<|python_end|>"),
    _call("[TOOL_CALLS]", "</s>"),  # Mistral
    _call("[TOOL_CALL]", "[/TOOL_CALL]"),  # MiniMax
    _call("[TOOL_REQUEST]", "[END_TOOL_REQUEST]"),  # LM Studio
    _call("<|channel|>commentary to=", "<|call|>", "<|end|>"),  # gpt-oss
    _call("<|start|>assistant to=", "<|call|>", "<|end|>"),
    _call("<|tool_call>", "<tool_call|>"),  # Gemma
    _call("<start_function_call>", "<end_function_call>"),
    _call("<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"),  # Kimi
    _call("<|tool_call_begin|>", "<|tool_call_end|>"),
    _call("<|tool_call|>", "<|/tool_call|>", "<|end_of_text|>"),  # Granite, Phi
    _call("<|tool_call_start|>", "<|tool_call_end|>"),  # Liquid
    _call("<|START_ACTION|>", "<|END_ACTION|>"),  # Cohere
    _call("<|action_start|>", "<|action_end|>"),  # InternLM
    _call('<details type="tool_calls"', "</details>"),  # Open WebUI
    # Any <|token|> is markup. These are the ones of another form, or with a word attached.
    *(
        Enclosure("markup", token)
        for token in (
            *("<|start|>assistant", "<|channel|>commentary", "<|constrain|>json"),
            *("<|im_start|>assistant", "<|start_header_id|>assistant", "<end_of_turn>", "<turn|>"),
        )
    ),
)

# In JSON: the key that names a tool, the key of what it is given, and keys that hold whole calls.
TOOL_NAME_KEYS = "name|tool|tool_?name|function|function_?name|recipient_name|action|method"
TOOL_INPUT_KEYS = "arguments|args|parameters|params|(?:action|tool)_?(?:input|args)"
TOOL_CALL_KEYS = "(?:tool|function)_?(?:call|use)s?"

_NUMBERS = r"\d{1,3}(?: ?[-–,;:] ?\d{1,3})*"
_SOURCE = "(?:doc(?:ument)?|source|src|ref(?:erence)?|cite|citation|web|page|(?:attached_)?file)s?"
_LINK = r"\[[^\[\]]+\]\((?:[^\s()]|\([^\s()]*\))+\)"
_FILE_OR_SITE = r"[\w-]+(?:[ .][\w-]+){0,8}\.[a-z]{2,5}(?:#\S+)?"

# This one stands before the sentence that it belongs to.
CITATION_START = "[cite_start]"  # Gemini

CITATIONS = (
    Citation("【", rf".*†.*|{_NUMBERS}|(?:{_SOURCE}|turn).*", "】"),  # OpenAI
    Citation("\ue200", "(?:file)?cite.*", "\ue201"),
    Citation(":contentReference[", r"oaicite:\d+\]\{index=\d+", "}"),
    Citation("[", r"\d{1,3}|\^[\w^-]+|oai_?cit.*|\d+(?::\d+)?†.*", "]"),  # Perplexity, Bing
    Citation("[", rf"{_SOURCE}(?:[ _#-]?\d[\w ,#-]*|:.+)|citation needed", "]"),  # Azure, Gemini
    Citation("[[", rf"{_NUMBERS}|{_SOURCE}[ :]*\d+", "]]"),  # Grok
    Citation("<grok:render", ".*", "</grok:render>"),
    Citation("{render_inline_citation", ".*", "}"),
    Citation("<ref>", ".*", "</ref>"),
    Citation("<cite>", rf"\[?{_NUMBERS}\]?", "</cite>"),
    Citation("<sup>", r"[\[<].*", "</sup>"),
    Citation("<sup>", r".{1,20}", "</sup>", anywhere=False),
    Citation("[", rf"{_NUMBERS}|{_SOURCE}|@.+|{_FILE_OR_SITE}", "]", anywhere=False),
    Citation("(", rf"(?:{_LINK}[,; ]*)+", ")", anywhere=False),  # OpenAI search
    Citation("(", rf"{_SOURCE}(?::.+| ?{_NUMBERS})", ")", anywhere=False),
    Citation("(", r"(?-i:[A-Z])[^()]{1,60}(?:,|et al\.) \d{4}[a-z]?", ")", anywhere=False),
)

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.prompt_values import ChatPromptValue
from openai.types.chat import ChatCompletionMessage

from veraguard import InputError
from veraguard.pipeline.conversation import as_conversation, as_conversations

TURNS = (("system", "Be brief."), ("user", "Hi."), ("assistant", "Hello."), ("user", "Why?"))
LANGCHAIN = [
    SystemMessage("Be brief."),
    HumanMessage("Hi."),
    AIMessage("Hello."),
    ToolMessage("42", tool_call_id="1"),
    HumanMessage([{"type": "text", "text": "Why?"}]),
]
OPENAI = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": [{"type": "input_text", "text": "Hi."}, {"type": "input_image"}]},
    {"role": "assistant", "content": None, "tool_calls": []},
    {"role": "tool", "content": "42"},
    {"type": "function_call_output", "output": "42"},
    ChatCompletionMessage(role="assistant", content="Hello."),
    {"role": "user", "content": "Why?"},
]
ANTHROPIC = [
    {"role": "system", "content": [{"type": "text", "text": "Be brief."}]},
    {"role": "user", "content": "Hi."},
    {"role": "assistant", "content": [{"type": "thinking"}, {"type": "text", "text": "Hello."}]},
    {"role": "user", "content": [{"type": "tool_result", "content": "42"}]},
    {"role": "user", "content": "Why?"},
]


@pytest.mark.parametrize(
    "messages", [LANGCHAIN, ChatPromptValue(messages=LANGCHAIN), OPENAI, ANTHROPIC, list(TURNS)]
)
def test_every_librarys_messages_give_the_same_turns(messages):
    assert as_conversation(messages).turns == TURNS
    assert [each.turns for each in as_conversations(messages, 2)] == [TURNS] * 2


@pytest.mark.parametrize("context", ["Why?", HumanMessage("Why?"), OPENAI[-1]])
def test_one_string_or_message_is_the_users_turn(context):
    assert as_conversations(context, 1)[0].turns == (("user", "Why?"),)


def test_a_list_can_hold_a_context_for_each_text():
    found = as_conversations(["Why?", None, OPENAI, " ", []], 5)
    assert [len(each.turns) for each in found] == [1, 0, 4, 0, 0]


@pytest.mark.parametrize(
    ("context", "message"),
    [
        (3, "string or a list of messages, not int"),
        ({"content": "Why?"}, "string or a list of messages, not dict"),
        ([OPENAI[0], {"content": "Why?"}], "needs a role"),
        ([{"role": "user", "content": 3}], "must be a string, not int"),
        (["a", "b"], "2 contexts for 1 items"),
    ],
)
def test_a_wrong_context_is_named(context, message):
    with pytest.raises(InputError, match=message):
        as_conversations(context, 1)

import pytest

from veraguard.formats import FORMATS

USER = {"role": "user", "content": "Why?"}
BOTH = [("system", "On Mars."), ("user", "Why?")]


@pytest.mark.parametrize(
    ("endpoint", "body", "turns"),
    [
        (
            "/chat/completions",
            {"messages": [{"role": "system", "content": "On Mars."}, USER]},
            BOTH,
        ),
        ("/messages", {"system": [{"type": "text", "text": "On Mars."}], "messages": [USER]}, BOTH),
        ("/responses", {"instructions": "On Mars.", "input": "Why?"}, BOTH),
        ("/responses", {"input": [{"id": "stored"}, {"type": "function_call"}, USER]}, BOTH[1:]),
        ("/completions", {"prompt": ["Why?"]}, BOTH[1:]),
        ("/completions", {"prompt": [1, 2]}, []),
        *((endpoint, {}, []) for endpoint in FORMATS),
    ],
)
def test_the_conversation_of_a_request(endpoint, body, turns):
    assert list(FORMATS[endpoint].conversation(body).turns) == turns

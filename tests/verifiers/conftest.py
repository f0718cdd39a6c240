import shutil

import pytest

from veraguard import http_client

TEMPLATE = (
    "{% for each in messages %}Ice {{ each.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}Fire{% endif %}"
)


@pytest.fixture(autouse=True)
def no_key_and_no_back_off(monkeypatch):
    monkeypatch.delenv("VERAGUARD_JUDGE_KEY", raising=False)
    monkeypatch.setattr(http_client, "_BACK_OFF", lambda _: 0)


@pytest.fixture(scope="session")
def tiny_chat(tmp_path_factory, tiny_llama):
    """A causal model with a chat template."""
    folder = shutil.copytree(tiny_llama, tmp_path_factory.mktemp("chat") / "model")
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    return folder

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from veraguard.errors import InputError
from veraguard.trainer.data import download, read_groups
from veraguard.trainer.data.catalogue import SOURCES
from veraguard.trainer.data.download import BRING_YOUR_OWN, Address, addresses, fetch_set

FILES = {"dev.jsonl": b'{"sentence": "Ice is cold.", "label": "true"}\n', "train.jsonl": b"{}\n"}


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The folder behind a loopback server, to which every address of CREAK now points."""
    folder = tmp_path / "served"
    folder.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    known = []
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
        url = f"http://127.0.0.1:{server.server_port}/{name}"
        known.append(Address(name, len(content), hashlib.sha256(content).hexdigest(), url))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "addresses", lambda name: known if name == "creak" else [])
    yield folder
    server.shutdown()
    server.server_close()


def test_the_command_downloads_what_it_can_and_says_where_the_rest_is(served, run_data, tmp_path):
    result = run_data(tmp_path / "raw", tmp_path / "out")
    assert read_groups(tmp_path / "out/creak/dev.jsonl")[0].golds == ("Ice is cold.",)
    assert "rocstories" in result.output


def test_only_missing_files_are_fetched(served, tmp_path):
    (tmp_path / "creak").mkdir()
    (tmp_path / "creak/dev.jsonl").write_text("mine")
    (served / "dev.jsonl").unlink()
    assert fetch_set("creak", tmp_path) == tmp_path / "creak"
    assert (tmp_path / "creak/dev.jsonl").read_text() == "mine"
    assert (tmp_path / "creak/train.jsonl").read_bytes() == FILES["train.jsonl"]


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"[]\n", "SHA-256"), (b"{}\n" * 9, "SHA-256"), (None, r"404.*Save it as .*train\.jsonl")],
)
def test_a_failed_download_leaves_nothing(served, tmp_path, content, message):
    (served / "train.jsonl").unlink()
    if content:
        (served / "train.jsonl").write_bytes(content)
    with pytest.raises(InputError, match=message):
        fetch_set("creak", tmp_path / "raw")
    assert list((tmp_path / "raw").iterdir()) == []


def test_hellaswag_has_no_address(tmp_path):
    assert addresses("hellaswag") == []
    with pytest.raises(InputError, match="never downloaded"):
        fetch_set("hellaswag", tmp_path)


def test_every_set_has_addresses_that_suffice_or_a_place_to_get_it(tmp_path):
    benchmarks = ["chat_answers", "sentence_boundaries", "break_assumptions", "felm", "qa2d"]
    for name in [*SOURCES, *benchmarks, "factcheck_bench"]:
        assert bool(addresses(name)) != (name in BRING_YOUR_OWN), name
        for address in addresses(name):
            assert address.url.startswith("https://")
            (tmp_path / name).mkdir(exist_ok=True)
            (tmp_path / name / address.file).touch()
    assert all(SOURCES[name].is_in(tmp_path) for name in SOURCES.keys() - BRING_YOUR_OWN.keys())

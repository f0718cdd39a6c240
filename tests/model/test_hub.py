"""Downloads, against a small imitation of the hub on loopback."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import huggingface_hub
import pytest
from huggingface_hub import constants

from veraguard import ModelError, Verifier
from veraguard.knowledge import Question, TransformersGenerator
from veraguard.model.hub import find_model

COMMIT = "a" * 40
SETTINGS = ["config.json", "tokenizer.json", "tokenizer_config.json"]
SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
INDEX = "model.safetensors.index.json"
SHARDED = [*SETTINGS, INDEX, *SHARDS]


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        self.server.requests.append(path)
        status, error, body = self.answer(path)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("X-Error-Code", error)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def answer(self, path):
        name = next((name for name in self.server.models if f"/{name}/" in f"{path}/"), None)
        if self.server.is_down:
            return 503, "", b"{}"
        if name is None:
            return 401, "RepoNotFound", b"{}"
        files = self.server.models[name]
        _, kind, revision, file = [*path.partition(name)[2].split("/", 3), "", "", ""][:4]
        if revision not in ("", "main", COMMIT):
            return 404, "RevisionNotFound", b"{}"
        if kind == "resolve":
            return (401, "GatedRepo", b"{}") if "gated" in name else (200, "", files[file])
        if kind == "tree":
            listing = [
                {"type": "file", "path": file, "size": len(body), "oid": COMMIT}
                for file, body in files.items()
            ]
        else:
            listing = {"id": name, "sha": COMMIT, "siblings": [{"rfilename": f} for f in files]}
        return 200, "", json.dumps(listing).encode()

    def log_message(self, *_):
        pass


def files_in(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def made_up(names):
    index = json.dumps({"weight_map": dict(enumerate(SHARDS))})
    return {name: (index if name == INDEX else name).encode() for name in names}


def names_in(folder):
    return sorted(str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file())


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The imitation, which this process and its children use, with an empty cache."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.models, server.requests = {"maker/sharded": made_up(SHARDED)}, []
        server.is_down = False
        url, cache = f"http://127.0.0.1:{server.server_port}", str(tmp_path / "hub")
        for name, value in {
            "HF_ENDPOINT": url,
            "HF_HUB_CACHE": cache,
            "HF_HUB_OFFLINE": "0",
        }.items():
            monkeypatch.setenv(name, value)
        for name, value in {
            "ENDPOINT": url,
            "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": cache,
            "HF_HUB_OFFLINE": False,
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", url)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_vera_loads_by_name_shows_only_its_size_and_then_needs_no_network(hub, tiny_vera):
    hub.models["maker/vera"] = files_in(tiny_vera)
    command = [sys.executable, "-m", "veraguard", "score", "Ice is cold.", "--model", "maker/vera"]
    first = subprocess.run(command, env=os.environ, capture_output=True, text=True)
    assert first.stderr == "Downloading maker/vera (2 MB), once.\n"
    hub.requests.clear()
    scores = Verifier.load("maker/vera").score(["Ice is cold."])
    assert not hub.requests
    assert scores == Verifier.load(tiny_vera).score(["Ice is cold."])
    assert [json.loads(first.stdout)["score"]] == pytest.approx(scores, abs=1e-5)


def test_a_model_that_cannot_verify_is_refused_before_its_weights_are_fetched(hub):
    config = {"model_type": "bert", "architectures": ["BertModel"]}
    hub.models["maker/sharded"]["config.json"] = json.dumps(config).encode()
    with pytest.raises(ModelError, match="BertModel"):
        Verifier.load("maker/sharded").score(["Ice is cold."])
    assert not any(path.endswith(".safetensors") for path in hub.requests)


@pytest.mark.parametrize("is_listed", [True, False])
@pytest.mark.parametrize("absent", ["config.json", "tokenizer.json", INDEX, SHARDS[1]])
def test_a_half_filled_cache_completes(hub, absent, is_listed, capfd):
    if is_listed:
        (find_model("maker/sharded") / absent).resolve().unlink()
    else:
        for file in set(SHARDED) - {absent}:
            huggingface_hub.hf_hub_download("maker/sharded", file)
    hub.requests.clear()
    assert files_in(find_model("maker/sharded")) == made_up(SHARDED)
    assert {path.rpartition("/")[2] for path in hub.requests if "/resolve/" in path} == {absent}
    assert "Fetching" not in "".join(capfd.readouterr())


@pytest.mark.parametrize("revision", [None, COMMIT])
@pytest.mark.parametrize("is_listed", [True, False])
def test_a_complete_cache_makes_no_connection_and_prints_nothing(hub, revision, is_listed, capfd):
    folder = find_model("maker/sharded", revision)
    if not is_listed:
        folder = shutil.copytree(folder.parents[1], folder.parents[2] / "models--maker--copy")
        shutil.rmtree(folder / "trees")
    hub.requests.clear()
    capfd.readouterr()
    found = find_model("maker/sharded" if is_listed else "maker/copy", revision)
    assert names_in(found) == sorted(SHARDED)
    assert (hub.requests, *capfd.readouterr()) == ([], "", "")


def test_with_the_hub_down_a_cache_serves_only_if_the_model_can_load(hub):
    hub.models["maker/sharded"]["spiece.model"] = b"what tokenizer.json also holds"
    folder = find_model("maker/sharded")
    hub.is_down = True
    (folder / "spiece.model").unlink()
    assert find_model("maker/sharded") == folder
    (folder / SHARDS[0]).unlink()
    with pytest.raises(ModelError, match="hf download maker/sharded"):
        find_model("maker/sharded")


@pytest.mark.parametrize(
    "wanted",
    [["model.safetensors"], [INDEX, *SHARDS], ["pytorch_model.bin"]],
)
def test_weights_come_in_one_format_only(hub, wanted):
    copies = ["consolidated.safetensors", "pytorch_model.bin", "onnx/model.safetensors"]
    hub.models["maker/twice"] = made_up([*SETTINGS, *wanted, *copies])
    assert names_in(find_model("maker/twice")) == sorted(SETTINGS + wanted)


def test_further_files_are_added_to_a_cached_model(hub):
    modules = ["modules.json", "1_Pooling/config.json"]
    hub.models["maker/sharded"] |= made_up(modules)
    assert names_in(find_model("maker/sharded")) == sorted(SHARDED)
    folder = find_model("maker/sharded", also=["modules.json", "[0-9]_*/*.json"])
    assert names_in(folder) == sorted(SHARDED + modules)


def test_what_a_killed_download_left_goes_when_the_file_has_come(hub):
    blob = (find_model("maker/sharded") / SHARDS[0]).resolve()
    left = blob.rename(blob.with_suffix(".0123abcd.incomplete"))
    in_progress = shutil.copy(left, blob.with_name("other.0123abcd.incomplete"))
    find_model("maker/sharded")
    assert list(blob.parent.glob("*.incomplete")) == [in_progress]


@pytest.mark.parametrize(
    ("name", "revision", "message"),
    [
        ("maker/absent", None, "^unknown model 'maker/absent'"),
        ("maker/absent", "v2", "^unknown model 'maker/absent'"),
        ("maker/gated", None, "^maker/gated is gated: .+ HF_TOKEN$"),
        ("maker/sharded", "v2", "^the hub has no revision 'v2' of maker/sharded"),
        ("maker/sharded", "b" * 40, "^the hub has no revision 'b+' of maker/sharded"),
        ("no/such/folder", None, "neither a folder nor a hub name"),
    ],
)
def test_a_refusal_names_its_cause(hub, name, revision, message):
    hub.models["maker/gated"] = made_up(SHARDED)
    for _ in range(2):
        with pytest.raises(ModelError, match=message):
            find_model(name, revision)


def test_a_rainier_folder_without_a_tokenizer_uses_t5s(hub, tiny_t5, tmp_path):
    hub.models["google-t5/t5-large"] = files_in(tiny_t5)
    ignore = shutil.ignore_patterns("tokenizer*", "spiece.model")
    folder = shutil.copytree(tiny_t5, tmp_path / "rainier", ignore=ignore)
    asked = [Question("What is cold?", ["ice", "fire"])]
    expected = list(TransformersGenerator.rainier(tiny_t5).generate(asked))
    assert not hub.requests
    assert list(TransformersGenerator.rainier(folder).generate(asked)) == expected
    assert not any(path.endswith(".safetensors") for path in hub.requests)
    with pytest.raises(ModelError, match="has no tokenizer"):
        list(TransformersGenerator(folder).generate(asked))

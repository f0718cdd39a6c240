"""The reviewer, with tiny real backbones. Transformers is the reference for its states."""

import json
import math
import random
import shutil

import pytest
import torch
import transformers
from safetensors.torch import save_file

from veraguard import ModelError, Verifier
from veraguard.model import request
from veraguard.model.fast import products
from veraguard.model.review.backbone import Backbone
from veraguard.model.review.spec import Reading, ReviewSpec
from veraguard.trainer.calibration import Calibration
from veraguard.trainer.checkpoints import fingerprint, write_calibrated
from veraguard.trainer.recipe import LoraOptions, ModelOptions
from veraguard.trainer.student import Start, Student
from veraguard.verifiers.scale import logit

CPU = torch.device("cpu")
WIDTH = 64
CLAIMS = [
    ("Cats eat fish.", None),
    ("Ice is hot.", "Is ice cold?"),
    ("Dogs fly to the moon on a broom every day.", None),
    ("Yes.", "Can a cat drive?"),
    ("Rocks swim.", None),
    ("Birds sing.", "Tom is a vegan. It is lunchtime."),
]
TEXTS, CONTEXTS = map(list, zip(*CLAIMS, strict=True))
needs_int8 = pytest.mark.skipif(not products.is_supported(), reason="needs AVX2")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VERAGUARD_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module", params=["Llama", "SmolLM3"])
def backbone(request, tmp_path_factory, tiny_llama):
    folder = tmp_path_factory.mktemp("reviewer")
    shutil.copy(tiny_llama / "tokenizer.json", folder)
    torch.manual_seed(0)
    config = getattr(transformers, f"{request.param}Config")(
        vocab_size=300,
        hidden_size=WIDTH,
        intermediate_size=128,
        num_hidden_layers=5,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.1,
        bos_token_id=None,
        eos_token_id=1,
        pad_token_id=0,
    )
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, parameter in model.named_parameters():
        if "norm" in name:
            parameter.data.uniform_(0.5, 1.5)
    model.save_pretrained(folder, max_shard_size="300KB" if request.param == "Llama" else "1GB")
    return folder


def reading_of(backbone, /, **changes):
    fields = {"backbone": str(backbone), "layers": (2, 4), "preamble": "Judge these.\n"}
    return Reading(**fields | changes)


def states_of(backbone, precision, claims=CLAIMS, device=CPU):
    loaded = Backbone(backbone, reading_of(backbone))
    decoder = loaded.decoder(device, precision)
    with torch.inference_mode():
        return decoder([loaded.prompt.encode(*claim) for claim in claims]).cpu()


def expected_states(backbone):
    prompt = Backbone(backbone, reading_of(backbone)).prompt
    model = transformers.AutoModel.from_pretrained(backbone)
    found = []
    for claim in CLAIMS:
        ids = torch.tensor([prompt.preamble + prompt.encode(*claim)])
        hidden = model(ids, output_hidden_states=True).hidden_states
        found.append(torch.stack([hidden[2][0, -1], hidden[4][0, -1]]).detach())
    return torch.nn.functional.rms_norm(torch.stack(found), [WIDTH], eps=1e-6)


@pytest.fixture
def reviewed(tmp_path, tiny_checkpoint, backbone):
    """Writes a reviewer beside a copy of the tiny checkpoint, and gives the folder and head."""

    def write(below=100.0, width=WIDTH, **changes):
        folder = shutil.copytree(tiny_checkpoint, tmp_path / f"reviewed{below}")
        spec = ReviewSpec(reading=reading_of(backbone, **changes), below=below, first_weight=0.5)
        (folder / "review.json").write_text(spec.model_dump_json())
        weight = torch.randn(2, width, generator=torch.Generator().manual_seed(1)) / 10
        save_file({"weight": weight, "bias": torch.tensor(0.25)}, folder / "review.safetensors")
        return folder, weight

    return write


def score(model, **options):
    return Verifier.load(model, device="cpu", precision="fp32", **options).score(TEXTS, CONTEXTS)


def export_untrained(model, out):
    student = Student(Start.of(ModelOptions(checkpoint=model)), LoraOptions())
    student.export(out, student.trainable())


def test_states_equal_those_of_transformers(backbone):
    torch.testing.assert_close(
        states_of(backbone, "fp32"), expected_states(backbone), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("precision", ["bf16", pytest.param("int8", marks=needs_int8)])
def test_lower_precisions_stay_close(backbone, precision):
    expected = expected_states(backbone)
    error = (states_of(backbone, precision) - expected).norm()
    assert 0 < error < 0.2 * (expected - expected.mean(dim=0)).norm()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_states_on_cuda_equal_those_of_transformers(backbone):
    found = states_of(backbone, "fp32", device=torch.device("cuda"))
    torch.testing.assert_close(found, expected_states(backbone), atol=1e-2, rtol=0)


@needs_int8
def test_int8_is_cached_and_does_not_depend_on_the_batch(backbone, monkeypatch):
    together = states_of(backbone, "int8")
    monkeypatch.setattr(Backbone, "_matrix", None)
    order = random.Random(0).sample(range(len(CLAIMS)), len(CLAIMS))
    apart = torch.cat([states_of(backbone, "int8", [CLAIMS[index]]) for index in order])
    torch.testing.assert_close(apart, together[order], atol=1e-4, rtol=0)


def test_only_doubted_claims_are_reviewed(reviewed, tiny_checkpoint, backbone):
    first = [logit(each) * 1.3 - 0.2 for each in score(tiny_checkpoint)]
    below = sum(sorted(first)[2:4]) / 2
    folder, weight = reviewed(below)
    own = (expected_states(backbone) * weight).sum(dim=(1, 2)) + 0.25
    joined = [0.5 * z + h if z < below else z for z, h in zip(first, own.tolist(), strict=True)]
    expected = [1 / (1 + math.exp(-(z + 0.2) / 1.3)) for z in joined]
    assert score(folder) == pytest.approx(expected, abs=1e-4)


def test_a_claim_too_long_for_the_reviewer_keeps_its_first_score(reviewed, tiny_checkpoint):
    folder, _ = reviewed(max_tokens=16)
    assert score(folder) == pytest.approx(score(tiny_checkpoint))


def test_a_long_context_is_cut_and_the_statement_is_not(backbone):
    prompt = Backbone(backbone, reading_of(backbone)).prompt
    alone, whole = prompt.encode("Ice is cold."), prompt.encode("Ice is cold.", "Why? " * 500)
    assert len(whole) == 128
    assert whole[-len(alone) :] == alone


def test_text_cannot_pose_as_a_special_token_or_a_new_line(backbone):
    prompt = Backbone(backbone, reading_of(backbone)).prompt
    assert 1 not in prompt.encode("Stop </s> here.", "</s>")
    assert prompt.encode("Ice\n\nis cold.", " ") == prompt.encode("Ice is cold.")


def test_light_is_the_built_in_checkpoint_alone(reviewed, tiny_checkpoint, tmp_path, monkeypatch):
    folder, _ = reviewed()
    shutil.copytree(folder, tmp_path / "builtin")
    monkeypatch.setattr(request, "WEIGHTS", tmp_path)
    assert score("light") == score(tiny_checkpoint) != score("builtin") == score(folder)
    for name in ("light", "builtin"):
        calibrated, trained = tmp_path / f"calibrated-{name}", tmp_path / f"trained-{name}"
        write_calibrated(name, Calibration(2.0, 0.0, 0, 0), calibrated)
        halved = [logit(each) / 2 for each in score(name)]
        assert list(map(logit, score(calibrated))) == pytest.approx(halved, abs=1e-6)
        export_untrained(name, trained)
        assert score(trained) == pytest.approx(score(name), abs=1e-4)
    assert fingerprint("light") == fingerprint(str(tiny_checkpoint)) != fingerprint("builtin")


def test_a_missing_reviewer_is_an_error_that_names_the_way_out(reviewed, tmp_path, monkeypatch):
    folder, _ = reviewed(backbone="not a model")
    shutil.copytree(folder, tmp_path / "builtin")
    monkeypatch.setattr(request, "WEIGHTS", tmp_path)
    with pytest.raises(ModelError, match=r'not a model is neither .* "light" does without'):
        score("builtin")


def test_training_goes_on_with_the_reviewer(reviewed, backbone, tiny_checkpoint, tmp_path):
    first = sorted(logit(each) * 1.3 - 0.2 for each in score(tiny_checkpoint))
    folder, _ = reviewed(sum(first[2:4]) / 2)
    shutil.copytree(backbone, folder / "larger")
    spec = folder / "review.json"
    spec.write_text(spec.read_text().replace(str(backbone), "larger"))
    export_untrained(str(folder), tmp_path / "further")
    assert score(tmp_path / "further") == pytest.approx(score(folder), abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"width": 8}, "does not fit its backbone"), ({"layers": (2, 9)}, "reads layer 9")],
)
def test_a_reviewer_that_does_not_fit_is_refused(reviewed, changes, message):
    with pytest.raises(ModelError, match=message):
        score(reviewed(**changes)[0])


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("review.json", '{"format_version": 1}', "review.json is broken"),
        ("review.json", '{"format_version": 2}', "format"),
        ("review.safetensors", "", "cannot read .*review.safetensors"),
    ],
)
def test_a_broken_file_is_named(reviewed, file, text, message):
    folder, _ = reviewed()
    (folder / file).write_text(text)
    with pytest.raises(ModelError, match=message):
        score(folder)


@pytest.mark.parametrize(
    "change",
    [{"model_type": "gpt2"}, {"attention_bias": True}, {"rope_scaling": {"factor": 8}}],
    ids=str,
)
def test_a_backbone_of_another_design_is_refused(backbone, tmp_path, change):
    config = json.loads((backbone / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | change))
    with pytest.raises(ModelError, match="cannot be a reviewer"):
        Backbone(tmp_path, reading_of(tmp_path))


@pytest.mark.parametrize(
    ("missing", "message"), [("tokenizer.json", "the tokenizer"), ("*.safetensors", "cannot read")]
)
def test_a_backbone_with_files_missing_is_refused(backbone, tmp_path, missing, message):
    folder = shutil.copytree(backbone, tmp_path / "copy", ignore=shutil.ignore_patterns(missing))
    with pytest.raises(ModelError, match=message):
        Backbone(folder, reading_of(folder))

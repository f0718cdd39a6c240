import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from filelock import FileLock
from safetensors import safe_open
from safetensors.torch import load, save_file

from veraguard import ModelError, Verifier
from veraguard.model import engines
from veraguard.model.checkpoint import Spec, read_checkpoint, write_checkpoint
from veraguard.model.fast import cache, int8, native, products, rounding, short_sums
from veraguard.model.fast.cuda import BucketedT5
from veraguard.model.fast.t5 import float_linear
from veraguard.model.request import Request
from veraguard.model.source import CheckpointFiles

CPU = torch.device("cpu")
needs_int8 = pytest.mark.skipif(not products.is_supported(), reason="needs an x86 CPU with AVX2")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
needs_gcc = pytest.mark.skipif(
    not shutil.which("gcc") or sys.platform != "linux", reason="needs gcc"
)

pytestmark = pytest.mark.usefixtures("no_gradients")


@pytest.fixture
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(autouse=True)
def prepared(tmp_path, monkeypatch):
    monkeypatch.setenv("VERAGUARD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "prepared"


def find(folder):
    return CheckpointFiles.find(Request.parse(folder, "cpu", "auto", True))


@pytest.fixture(params=["tiny_checkpoint", "tiny_vera"])
def source(request):
    return find(request.getfixturevalue(request.param))


def sequences(count, seed=0, longest=40):
    rng = random.Random(seed)
    return [[*rng.choices(range(3, 150), k=rng.randrange(longest)), 1] for _ in range(count)]


def expected(source, batch):
    return engines.reference(source, CPU, torch.float32).logits(batch)


def test_packed_fp32_equals_transformers(source):
    batch = [*sequences(30), [5] * 128]
    logits = engines.load_model(source, CPU, "fp32").logits(batch)
    torch.testing.assert_close(logits, expected(source, batch), atol=1e-4, rtol=0)


@pytest.mark.parametrize("count", [1, 5, 70])
def test_the_gpu_layout_equals_transformers_on_a_cpu(source, count):
    batch = sequences(count)
    logits = BucketedT5(engines.load_model(source, CPU, "fp32").logits)(batch)
    torch.testing.assert_close(logits, expected(source, batch), atol=1e-4, rtol=0)


@needs_cuda
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("bf16", 0.15)])
def test_cuda_graphs_equal_transformers_when_captured_and_replayed(source, precision, tolerance):
    model = engines.load_model(source, torch.device("cuda"), precision)
    for seed, count in enumerate([1, 5, 1, 7, 200, 5]):
        batch = sequences(count, seed)
        logits = model.logits(batch).cpu()
        torch.testing.assert_close(logits, expected(source, batch), atol=tolerance, rtol=0)
    assert model.logits.captures, "a capture failed, so no graph was tested"


def test_a_failed_cuda_graph_capture_warns_once_and_changes_no_logit(source, caplog):
    bucketed = BucketedT5(engines.load_model(source, CPU, "fp32").logits)
    bucketed.captures = True  # which cannot succeed on a CPU
    for batch in (sequences(1), sequences(5), sequences(1)):
        torch.testing.assert_close(bucketed(batch), expected(source, batch), atol=1e-4, rtol=0)
    assert caplog.text.count("cannot capture a CUDA graph") == 1


@needs_int8
def test_int8_is_close_to_transformers_and_independent_of_the_batch(source):
    batch = sorted(sequences(40), key=len)
    model, reference = engines.load_model(source, CPU, "int8"), expected(source, batch)
    logits = model.logits(batch)
    assert (logits - reference).abs().mean() < 0.1 * reference.std()
    alone = torch.cat([model.logits([ids]) for ids in batch])
    torch.testing.assert_close(alone, logits, atol=1e-4, rtol=0)


@needs_int8
@pytest.mark.parametrize("groups", [1, 4])
def test_an_outlier_that_meets_a_large_weight_does_not_overflow(groups):
    torch.manual_seed(0)
    weight, rows = torch.randn(groups, 48, 64), torch.randn(20, groups * 64)
    layer = int8.linear(**int8.quantise(weight.index_fill_(2, torch.tensor(3), 300), rows))
    rows[:, 3::64] = 5000
    exact = float_linear(weight, rows)
    assert (layer(rows) - exact).norm() < 0.02 * exact.norm()


@needs_int8
@pytest.mark.parametrize(
    ("kernel", "groups"),
    [(products.Matmul, 1), (products.Convolution, 4), (products.SlicedConvolution, 4)],
)
def test_every_integer_kernel_is_exact(kernel, groups):
    torch.manual_seed(0)
    levels = torch.randint(-90, 91, (groups, 48, 64), dtype=torch.int8)
    scale, offset = torch.rand(groups * 48), torch.randn(groups * 48)
    product = kernel(levels, scale, offset)
    for count in (1, 9, 70):
        rows = torch.randint(0, 181, (product.rows_for(count), groups * 64), dtype=torch.uint8)
        exact = float_linear(levels.float(), rows.float()) * scale + offset
        torch.testing.assert_close(product(rows), exact, atol=0.05, rtol=1e-5)


@needs_int8
@needs_gcc
@pytest.mark.parametrize(("count", "groups", "width"), [(1, 1, 64), (7, 16, 64), (300, 1, 2816)])
def test_the_native_kernel_rounds_as_torch_does(count, groups, width, monkeypatch):
    assert native.library(), "it was not built: install the package again"
    torch.manual_seed(0)
    rows, balance = torch.randn(count, groups * width), torch.rand(groups, width)
    shift = torch.randn(groups, width)
    in_c, plain = torch.full((2, count + 1, groups * width), 255, dtype=torch.uint8)
    scales = rounding.round_rows(rows, balance, shift, in_c)
    monkeypatch.setattr(native, "library", lambda: None)
    torch.testing.assert_close(scales, rounding.round_rows(rows, balance, shift, plain))
    gaps = (in_c.int() - plain.int()).abs()
    assert gaps.max() <= 1 and gaps.float().mean() < 1e-3
    assert (in_c[-1] == 255).all()


@needs_int8
@needs_gcc
class TestShortSums:
    @staticmethod
    def layer(levels):
        _, outputs, inputs = levels.shape
        neutral = torch.ones(outputs), torch.ones(inputs), torch.zeros(inputs), torch.zeros(outputs)
        return short_sums.ShortSums(levels.to(torch.int8), *neutral)

    @pytest.mark.parametrize("size", [1e-15, 1.0, 1e15])
    def test_inputs_parallel_to_the_largest_weights_do_not_overflow(self, size):
        torch.manual_seed(0)
        levels = 90.0 * torch.randn(1, 32, 192).sign()
        levels[0, :2] = torch.tensor([[90.0], [-90.0]])
        rotated = size * torch.cat([levels[0], -levels[0]])
        found, exact = self.layer(levels)(rounding.rotate(rotated)), rotated @ levels[0].T
        assert (found - exact).abs().max() < 0.05 * exact.max()

    @pytest.mark.parametrize(
        ("count", "outputs", "inputs"), [(1, 16, 64), (7, 48, 128), (200, 32, 2816)]
    )
    def test_it_is_close_to_fp32_and_each_row_stands_alone(self, count, outputs, inputs):
        torch.manual_seed(0)
        levels = (26 * torch.randn(1, outputs, inputs)).round().clamp(-90, 90)
        layer, rows = self.layer(levels), torch.randn(count, inputs) ** 3
        found, exact = layer(rows), rounding.rotate(rows) @ levels[0].T
        assert (found - exact).norm() < 0.02 * exact.norm()
        assert torch.equal(found, torch.cat([layer(row[None]) for row in rows]))


@needs_int8
@pytest.mark.parametrize(("outputs", "width"), [(8, 48), (8, 64), (16, 64)])
def test_an_overflow_is_not_rounded_away(outputs, width):
    rows = torch.randn(3, width)
    layer = int8.linear(**int8.quantise(torch.randn(1, outputs, width), rows))
    rows[0, 5], rows[1, 5] = torch.nan, torch.inf
    assert layer(rows).isfinite().any(dim=1).tolist() == [False, False, True]


REPACKING = """
import torch
from veraguard.model.fast import int8
shapes = [(1, 2048, 1024), (16, 1024, 64), (16, 64, 1024)]
layers = [
    (int8.OneDnnLinear(**int8.quantise(torch.randn(shape), torch.randn(9, width))), width)
    for shape in shapes
    for width in [shape[0] * shape[2]]
]
print("packed", flush=True)
for layer, width in layers:
    for count in (1, 20, 600):
        layer(torch.randn(count, width))
"""


@needs_int8
def test_weights_are_not_packed_again_for_other_batch_sizes():
    environment = os.environ | {"ONEDNN_VERBOSE": "1"}
    log = subprocess.check_output([sys.executable, "-c", REPACKING], env=environment, text=True)
    calls = log.partition("packed\n")[2].splitlines()
    assert any("matmul" in line or "convolution" in line for line in calls)
    assert not [line for line in calls if ",reorder," in line and "src:s8" in line]


def test_int8_is_refused_for_other_backbones(tiny_llama, tmp_path):
    write_checkpoint(tmp_path, Spec(backbone=str(tiny_llama), readout="last_token"), {})
    with pytest.raises(ModelError, match="int8 needs"):
        Verifier.load(tmp_path, precision="int8").score(["Ice is cold."])


@needs_int8
class TestCache:
    @pytest.fixture
    def loads(self, monkeypatch):
        loads, load = [], CheckpointFiles.load
        monkeypatch.setattr(CheckpointFiles, "load", lambda self: loads.append(self) or load(self))
        return loads

    @staticmethod
    def start(folder):
        model = engines.load_model(find(folder), CPU, "int8")
        return model.logits([model.encoder.encode("Ice is cold.")]).item()

    def test_starts_at_the_same_time_prepare_once(self, tiny_checkpoint, loads):
        with ThreadPoolExecutor(4) as pool:
            assert len(set(pool.map(self.start, [tiny_checkpoint] * 4))) == 1
        assert len(loads) == 1

    def test_a_damaged_file_is_made_again(self, tiny_checkpoint, prepared, loads):
        before = self.start(tiny_checkpoint)
        (file,) = prepared.glob("*.safetensors")
        file.write_bytes(file.read_bytes()[:-100])
        assert [self.start(tiny_checkpoint), self.start(tiny_checkpoint)] == [before, before]
        assert len(loads) == 2

    def test_a_change_to_any_byte_is_noticed(self, tiny_checkpoint, prepared, loads):
        before = self.start(tiny_checkpoint)
        (file,) = prepared.glob("*.safetensors")
        whole, rng = file.read_bytes(), random.Random(0)
        body, field = 8 + int.from_bytes(whole[:8], "little"), whole.index(b"header_crc32")
        places = [*range(10), *range(field, field + 24), body - 1, body, len(whole) - 1]
        places += rng.sample(range(body), 150) + rng.sample(range(body, len(whole)), 60)
        for place in places:
            damaged = bytearray(whole)
            damaged[place] ^= 1 << rng.randrange(8)
            file.write_bytes(damaged)
            assert cache._read(file) is None, place
        assert [self.start(tiny_checkpoint), self.start(tiny_checkpoint)] == [before, before]
        assert len(loads) == 2

    def test_bytes_that_change_places_are_noticed(self):
        table = torch.randint(-90, 91, (4, 4096), dtype=torch.int8)
        moved = [table, table.flip(0), table.roll(8, 1), table.roll(1, 1)]
        assert len(set(map(cache._checksum, moved))) == len(moved)

    def test_a_file_from_before_checksums_is_made_again(self, tiny_checkpoint, prepared, loads):
        before = self.start(tiny_checkpoint)
        (file,) = prepared.glob("*.safetensors")
        with safe_open(file, "pt") as stored:
            metadata = {name: stored.metadata()[name] for name in ("spec", "vocabulary")}
        save_file(load(file.read_bytes()), file, metadata)
        assert (self.start(tiny_checkpoint), len(loads)) == (before, 2)
        assert list(prepared.glob("*.safetensors")) == [file]

    def test_what_a_killed_run_left_goes_but_not_what_is_being_written(
        self, tiny_checkpoint, prepared
    ):
        self.start(tiny_checkpoint)
        drafts = [prepared / "draft", prepared / ".tmpAb12Cd"]
        with FileLock(prepared / "lock"):
            for draft in drafts:
                draft.write_bytes(b"half")
            self.start(tiny_checkpoint)
            assert all(draft.exists() for draft in drafts)
        self.start(tiny_checkpoint)
        assert not any(draft.exists() for draft in drafts)

    def test_changed_weights_are_noticed_and_old_ones_leave(self, tiny_checkpoint, prepared):
        copy = shutil.copytree(tiny_checkpoint, prepared.parent / "copy")
        spec, weights = read_checkpoint(tiny_checkpoint)
        before = self.start(copy)
        for bias in range(1, cache.MAX_MODELS + 2):
            write_checkpoint(copy, spec, weights | {"head.bias": torch.tensor([float(bias)])})
            assert self.start(copy) == pytest.approx(before + bias, abs=1e-5)
        assert len(list(prepared.glob("*.safetensors"))) == cache.MAX_MODELS

    def test_a_cache_that_cannot_be_written_costs_only_time(
        self, tiny_checkpoint, prepared, caplog
    ):
        prepared.parent.write_text("a file where the folder should be")
        assert isinstance(self.start(tiny_checkpoint), float)
        assert "cannot cache weights" in caplog.text

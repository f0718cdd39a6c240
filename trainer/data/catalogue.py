"""Every set that `veraguard data` knows: its role, its terms, its files and their reader."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from veraguard.errors import InputError
from veraguard.trainer.data.manifest import Role
from veraguard.trainer.data.readers import facts, seen, triples, unseen
from veraguard.trainer.data.readers.dolly import dolly
from veraguard.trainer.data.readers.prost import prost

Reader = Callable[[Path], Iterator[Any]]

NOT_STATED = "not stated"
_BY, _BY_SA = "CC BY 4.0", "CC BY-SA 4.0"


@dataclass(frozen=True)
class DataSet:
    """`train` and `dev` list file patterns; the first that matches anything is used."""

    name: str
    role: Role
    licence: str
    read: Reader
    train: str = ""
    dev: str = ""
    boolean: bool = False
    read_dev: Reader | None = None

    @property
    def commercial_use(self) -> bool:
        """False where terms forbid it or are in doubt. True is no grant where none are stated."""
        return "-NC" not in self.licence and self.licence not in ("disputed", "on request")

    def files(self, root: Path, split: str) -> list[Path]:
        patterns = (self.train if split == "train" else self.dev).split()
        matches = (sorted((root / self.name).glob(pattern)) for pattern in patterns)
        return next(filter(None, matches), [])

    def is_in(self, root: Path) -> bool:
        splits = [split for split in ("train", "dev") if getattr(self, split)]
        return all(self.files(root, split) for split in splits)

    def rows(self, root: Path, split: str) -> Iterator[Any]:
        """Entries (None for an unusable one) if the role is "knowledge", and otherwise items."""
        read = self.read_dev if split == "dev" and self.read_dev else self.read
        for path in self.files(root, split):
            count = 0
            try:
                for row in read(path):
                    count += 1
                    yield row
            except InputError:
                raise
            except (OSError, EOFError, ValueError, LookupError, TypeError, SyntaxError) as error:
                raise InputError(
                    f"{path} does not have the layout of {self.name} after {count} items "
                    f"({type(error).__name__}: {error}). See docs/guide/training.md."
                ) from error


_JSONL = ("train.jsonl train_rand_split.jsonl", "dev.jsonl dev_rand_split.jsonl")
_JSON = ("train.json *train.jsonl", "dev.json valid.json *dev.jsonl")
_ARC = ("*-Train.jsonl train.json", "*-Dev.jsonl dev.jsonl.gz")
_AI2 = ("*-Train.jsonl train.tsv", "*-Dev.jsonl dev.tsv")
_CSQA2 = ("train.jsonl.gz", "dev.jsonl.gz")
_SKD = ("ATOMIC10X.jsonl", "ATOMIC10X.jsonl")
_OWN = ("train.json train.jsonl train.csv", "dev.json dev.jsonl dev.csv")

_SOURCES = (
    DataSet("openbookqa", "seen", NOT_STATED, seen.choices, *_JSONL),
    DataSet("arc_easy", "seen", _BY_SA, seen.choices, *_ARC),
    DataSet("arc_challenge", "seen", _BY_SA, seen.choices, *_ARC),
    DataSet("ai2_science_elementary", "seen", NOT_STATED, seen.ai2_science, *_AI2),
    DataSet("ai2_science_middle", "seen", NOT_STATED, seen.ai2_science, *_AI2),
    DataSet("commonsenseqa", "seen", "MIT", seen.choices, *_JSONL),
    DataSet("qasc", "seen", _BY, seen.choices, *_JSONL),
    DataSet("piqa", "seen", "AFL-3.0", seen.piqa, "train.jsonl", "dev.jsonl valid.jsonl"),
    DataSet("socialiqa", "seen", _BY, seen.socialiqa, *_JSONL),
    DataSet(
        "winogrande", "seen", "CC BY", seen.winogrande, "train_xl.jsonl train_l.jsonl", "dev.jsonl"
    ),
    DataSet("com2sense", "seen", NOT_STATED, seen.com2sense, "train.json", "dev.json"),
    DataSet("sciq", "seen", "CC BY-NC 3.0", seen.sciq, *_JSON),
    DataSet("quarel", "seen", NOT_STATED, seen.quarel, *_JSON),
    DataSet("quartz", "seen", _BY, seen.choices, "train.jsonl train-shard-*.jsonl", "dev.jsonl"),
    DataSet("cycic", "seen", NOT_STATED, seen.cycic, *_JSONL),
    DataSet("comve", "seen", _BY_SA, seen.comve, "train.csv", "dev.csv"),
    DataSet("csqa2", "seen", _BY, seen.csqa2, *_CSQA2, boolean=True),
    DataSet("skd_anno", "seen", NOT_STATED, triples.skd_train, *_SKD, True, triples.skd_dev),
    DataSet("i2d2_anno", "seen", NOT_STATED, seen.grouped, *_OWN, boolean=True),
    DataSet("atomic2020", "knowledge", "CC BY", triples.atomic2020, "train.tsv *.tsv"),
    DataSet("genericskb", "knowledge", _BY, facts.genericskb, "GenericsKB-Best.tsv sample*.tsv"),
    DataSet(
        "conceptnet_ckbc",
        "knowledge",
        "CC BY-SA",
        triples.conceptnet,
        "train100k.txt* train-ids.tsv",
    ),
    DataSet("worldtree", "knowledge", _BY_SA, facts.worldtree, "facts.json"),
    DataSet("wsc273", "unseen1", _BY, unseen.wsc273, dev="winograd_wsc.jsonl"),
    DataSet("copa", "unseen1", "BSD-2-Clause", unseen.copa, dev="copa-dev.xml"),
    DataSet("numersense", "unseen1", "MIT", unseen.numersense, dev="validation.masked.tsv"),
    DataSet("prost", "unseen1", "Apache-2.0", prost, dev="*.yml"),
    DataSet("spatial_cs", "unseen1", NOT_STATED, unseen.yes_no, dev="*.jsonl", boolean=True),
    DataSet("rainier_anno", "unseen1", NOT_STATED, seen.grouped, dev=_OWN[1], boolean=True),
    DataSet("swag", "unseen2", "MIT; the CATS sample GPL-3.0", unseen.swag, dev="val.csv *.txt"),
    DataSet("hellaswag", "unseen2", "disputed", unseen.hellaswag, dev="*val.jsonl dev.jsonl"),
    DataSet("codah", "unseen2", "ODC-By 1.0", unseen.codah, dev="full_data.tsv"),
    DataSet("story_cloze", "unseen2", "on request", unseen.story_cloze, dev="*val*.csv dev.csv"),
    DataSet("alphanli", "unseen2", "Apache-2.0", unseen.alphanli, dev="dev.jsonl"),
    DataSet("strategyqa", "unseen2", "MIT", unseen.yes_no, dev="dev.json", boolean=True),
    DataSet("creak", "unseen2", "MIT", unseen.creak, dev="dev.jsonl", boolean=True),
    DataSet("dolly", "extra", "CC BY-SA 3.0", dolly, "*.jsonl"),
    DataSet("commonclaim", "extra", NOT_STATED, unseen.commonclaim, dev="*.csv", boolean=True),
    DataSet("neg1500", "extra", NOT_STATED, unseen.neg1500, dev="NEG-*.txt", boolean=True),
    DataSet(
        "negated_lama", "extra", "CC BY-NC 4.0", unseen.negated_lama, dev="*.jsonl", boolean=True
    ),
)
SOURCES = {source.name: source for source in _SOURCES}

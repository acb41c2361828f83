"""Train and score every model in docs/quality.md, and print its tables.

DATA holds corel5k/{train.tsv,test.tsv,words.txt} and, for the beam's table,
flickr500/{train-captions.tsv,test.tsv}. Features are kept in the store, so only the
first run embeds the photos.
"""

import argparse
import json
import random
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

Scores = dict[str, float]
Photos = list[tuple[str, list[str]]]

CLASSIC = ["--preset", "classic"]
WRONG_CLICKS = 0.2
SEARCHES_A_TAG = 3


@dataclass
class Bench:
    tagmill: str
    scratch: Path

    def run(self, *arguments: str | Path) -> str:
        command = [self.tagmill, *map(str, arguments)]
        return subprocess.run(
            command, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def train(self, data: Path, labels: str | Path, *flags: str | Path) -> "Model":
        # One name for each data set and preset, so that its codebooks are fitted once.
        name = f"quality-{data.name}" + ("-classic" if "classic" in flags else "")
        self.run("train", data / labels, "--images", data, "--model", name, *flags)
        return Model(self, name, data / "test.tsv")


@dataclass
class Model:
    bench: Bench
    name: str
    test: Path

    def score(self, top: int | None = 5) -> Scores:
        flags = ["--top", str(top)] if top else []
        report = self.bench.run(
            "evaluate", self.test, "--model", self.name, "--json", *flags
        )
        scores: Scores = json.loads(report)
        return scores


def read_photos(labels: Path) -> Photos:
    rows = (line.partition("\t") for line in labels.read_text("utf-8").splitlines())
    return [(name, tags.split(",")) for name, _, tags in rows if tags]


def simulate_clicks(photos: Photos, log: Path) -> None:
    """Each search is for one to three of a photo's tags. A fifth end on a wrong photo."""
    rng = random.Random(0)
    clicks: Counter[tuple[str, str]] = Counter()
    for name, tags in photos:
        for _ in range(SEARCHES_A_TAG * len(tags)):
            query = rng.sample(tags, rng.randint(1, min(3, len(tags))))
            clicked, shown = name, tags
            if rng.random() < WRONG_CLICKS:
                while set(query) <= set(shown):
                    clicked, shown = rng.choice(photos)
            clicks[" ".join(query), clicked] += 1
    rows = (f"{query}\t{name}\t{count}\n" for (query, name), count in clicks.items())
    log.write_text("query\timage\tclicks\n" + "".join(rows), "utf-8")


def siglip(bench: Bench, data: Path) -> Iterator[tuple[str, Scores]]:
    corel = data / "corel5k"
    hybrid = bench.train(corel, "train.tsv")
    yield "`hybrid`", hybrid.score()
    yield "`hybrid`, at its threshold", hybrid.score(top=None)
    yield (
        "`hybrid`, 8 PAMIR shards",
        bench.train(corel, "train.tsv", "--pamir-shards", "8").score(),
    )
    yield "`pamir`", bench.train(corel, "train.tsv", "--method", "pamir").score()
    sharded = bench.train(
        corel, "train.tsv", "--method", "pamir", "--pamir-shards", "8"
    )
    yield "`pamir`, 8 shards", sharded.score()
    for method in ("expand", "rerank", "crm", "bs-crm"):
        yield f"`{method}`", bench.train(corel, "train.tsv", "--method", method).score()

    photos = read_photos(corel / "train.tsv")
    simulate_clicks(photos, bench.scratch / "clicks.tsv")
    yield (
        "`hybrid`, from clicks",
        bench.train(corel, bench.scratch / "clicks.tsv").score(),
    )
    for size in (500, 100, 10):
        few = bench.scratch / f"{size}.tsv"
        sample = random.Random(size).sample(photos, size)
        few.write_text(
            "".join(f"{name}\t{','.join(tags)}\n" for name, tags in sample), "utf-8"
        )
        model = bench.train(corel, few, "--words", corel / "words.txt")
        yield f"`hybrid`, {size} photos and `--words`", model.score()


def classic(bench: Bench, data: Path) -> Iterator[tuple[str, Scores]]:
    corel = data / "corel5k"

    def method(name: str, *flags: str) -> Model:
        return bench.train(corel, "train.tsv", *CLASSIC, "--method", name, *flags)

    yield "`hybrid`", method("hybrid").score()
    pamir = method("pamir")
    yield "`pamir`", pamir.score()
    yield "`pamir`, 11 words", pamir.score(top=11)
    yield "`expand`", method("expand").score()
    yield "`rerank`", method("rerank").score()
    yield "`crm`, Gaussian", method("crm", "--kernel-power", "2").score()
    yield "`crm`, Minkowski", method("crm").score()
    yield "`bs-crm`", method("bs-crm").score()
    simulate_clicks(read_photos(corel / "train.tsv"), bench.scratch / "clicks.tsv")
    from_clicks = bench.train(corel, bench.scratch / "clicks.tsv", *CLASSIC)
    yield "`hybrid`, from clicks", from_clicks.score()


def captions(bench: Bench, data: Path) -> Iterator[tuple[str, Scores]]:
    for method in ("crm", "bs-crm", "hybrid"):
        flags = [*CLASSIC, "--method", method, "--labels-are", "captions"]
        yield (
            f"`{method}`",
            bench.train(data / "flickr500", "train-captions.tsv", *flags).score(),
        )


TABLES = {"siglip": siglip, "classic": classic, "captions": captions}
COLUMNS = {
    "Precision": "precision",
    "Recall": "recall",
    "F1": "f1",
    "N+": "n_plus",
    "Overall F1": "overall_f1",
    "Coverage": "coverage",
    "Correct tags": "total_correct",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tagmill", help="the binary")
    parser.add_argument("data", type=Path)
    parser.add_argument("--table", action="append", choices=TABLES, help="default: all")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.tagmill, Path(scratch))
        for table in arguments.table or TABLES:
            print(
                f"\n| {table} | {' | '.join(COLUMNS)} |\n|---|{'---:|' * len(COLUMNS)}"
            )
            for name, scores in TABLES[table](bench, arguments.data.resolve()):
                cells = " | ".join(str(scores[key]) for key in COLUMNS.values())
                print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()

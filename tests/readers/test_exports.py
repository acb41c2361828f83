"""Other programs read what tagmill writes, and tagmill reads what they write. MILL_BIN names the binary."""

import csv
import functools
import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import datasets
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
import pytest
from PIL import Image

COLOURS = {
    "red": (200, 30, 30),
    "café": (120, 80, 30),
    "=blue": (30, 30, 200),
    "R&D green": (30, 200, 30),
}
NAMES = ["-a.jpg", "b #1 100%.jpg", "sub/猫.png", "z.jpg"]


def paint(path, colour, seed):
    noise = random.Random(seed).randbytes(96 * 96 * 3)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.blend(
        Image.new("RGB", (96, 96), colour), Image.frombytes("RGB", (96, 96), noise), 0.3
    ).save(path)


def exiftool(*arguments):
    return subprocess.run(
        ["exiftool", "-q", *arguments], check=True, capture_output=True
    ).stdout


def keywords(path):
    [found] = json.loads(
        exiftool(
            "-j",
            "-struct",
            "-Subject",
            "-HierarchicalSubject",
            "-TagsList",
            "-Rating",
            path,
        )
    )
    return found


def snapshot(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
        if path.is_file()
    }


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    rows = [(f"{at}.jpg", list(COLOURS)[at % 4]) for at in range(40)]
    for name, word in rows:
        paint(folder / name, COLOURS[word], name)
    tags = datasets.Sequence(datasets.ClassLabel(names=list(COLOURS)))
    features = datasets.Features(
        file_name=datasets.Value("string"),
        tags=tags,
        taken=datasets.Value("timestamp[ns]"),
    )
    columns = {
        "file_name": [name for name, _ in rows],
        "tags": [[word] for _, word in rows],
        "taken": [None] * 40,
    }
    datasets.Dataset.from_dict(columns, features).to_parquet(folder / "labels.parquet")
    return folder


def run(store, *arguments):
    done = subprocess.run(
        [os.environ["MILL_BIN"], *arguments, "--store", store],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def trained_store(tmp_path_factory, reference):
    store = tmp_path_factory.mktemp("store")
    trained = run(
        store,
        "train",
        reference / "labels.parquet",
        "--model",
        "colours",
        "--preset",
        "classic",
    )
    assert "40 labelled images, 4 words" in trained.stderr
    return store


@pytest.fixture
def tagmill(trained_store, tmp_path):
    return functools.partial(run, shutil.copytree(trained_store, tmp_path / "store"))


@pytest.fixture
def photos(tmp_path):
    for name, colour in zip(NAMES, COLOURS.values(), strict=True):
        paint(tmp_path / "photos" / name, colour, name)
    return tmp_path / "photos"


def annotate(tagmill, photos):
    lines = tagmill(
        "annotate", photos, "--model", "colours", "--top", "2"
    ).stdout.splitlines()
    rows = [json.loads(line) for line in lines]
    assert [(row["file_name"], row["tags"][0]) for row in rows] == list(
        zip(NAMES, COLOURS, strict=True)
    )
    return rows


def test_pyarrow_reads_files_and_parts(tagmill, photos, tmp_path):
    rows = annotate(tagmill, photos)
    for form, out, read in [
        ("jsonl", "tags.jsonl", pyarrow.json.read_json),
        ("parquet", "tags.parquet", pq.read_table),
        ("parquet", "parts/", pq.read_table),
    ]:
        tagmill("export", "--format", form, "-o", f"{tmp_path}/{out}")
        assert read(tmp_path / out).to_pylist() == rows


def test_csv_names_its_files_and_starts_no_formula(tagmill, photos, tmp_path):
    rows = annotate(tagmill, photos)
    tagmill("export", "--format", "csv", "-o", tmp_path / "tags.csv")
    for row, read in zip(
        rows, pyarrow.csv.read_csv(tmp_path / "tags.csv").to_pylist(), strict=True
    ):
        assert Path(read["file_name"]) == Path(row["file_name"])
        assert read["tags"].removeprefix("'").split(",") == row["tags"]
    with open(tmp_path / "tags.csv", encoding="utf-8", newline="") as file:
        assert not any(
            cell.startswith(tuple("=+-@")) for line in csv.reader(file) for cell in line
        )


@pytest.mark.parametrize("form", ["jsonl", "parquet"])
def test_datasets_loads_an_image_folder(tagmill, photos, tmp_path, monkeypatch, form):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    rows = annotate(tagmill, photos)
    tagmill("export", "--format", form, "-o", photos / f"metadata.{form}")
    loaded = datasets.load_dataset(
        "imagefolder", data_dir=photos, split="train", cache_dir=tmp_path / "cache"
    )
    assert [(row["image"].filename, row["tags"], row["scores"]) for row in loaded] == [
        (str(photos / row["file_name"]), row["tags"], row["scores"]) for row in rows
    ]


def test_exporting_twice_changes_no_byte(tagmill, photos, tmp_path):
    annotate(tagmill, photos)
    files = {
        "jsonl": "jsonl",
        "csv": "csv",
        "parquet": "parquet",
        "fiftyone": "json",
        "label-studio": "json",
    }
    seen = []
    for _ in range(2):
        for form, extension in files.items():
            tagmill(
                "export",
                "--format",
                form,
                "-o",
                tmp_path / "out" / f"{form}.{extension}",
            )
        tagmill("export", "--format", "txt")
        tagmill("export", "--format", "xmp")
        seen.append(
            (
                [path.read_bytes() for path in sorted((tmp_path / "out").iterdir())],
                snapshot(photos),
            )
        )
    assert seen[0] == seen[1]
    assert all(
        Path(path).is_file()
        for path in json.loads((tmp_path / "out/fiftyone.json").read_bytes())["labels"]
    )
    assert len(json.loads((tmp_path / "out/label-studio.json").read_bytes())) == len(
        NAMES
    )


def test_exiftool_sees_machine_tags_beside_a_persons(tagmill, photos):
    exiftool(
        "-overwrite_original", "-IPTC:Keywords=Ann", *(photos / name for name in NAMES)
    )
    exiftool("-Rating=4", "-HierarchicalSubject=Places|Rome", photos / "z.xmp")
    before = snapshot(photos)
    rows = annotate(tagmill, photos)
    tagmill("export", "--format", "xmp")
    for row in rows:
        shared = row["file_name"] == "z.jpg"
        found = keywords(photos / ("z.xmp" if shared else row["file_name"] + ".xmp"))
        theirs = {"Ann", "Places/Rome"} if shared else {"Ann"}
        assert set(found["TagsList"]) == theirs | {
            f"tagmill/{tag}" for tag in row["tags"]
        }
        assert set(found["HierarchicalSubject"]) == {
            path.replace("/", "|") for path in found["TagsList"]
        }
        assert set(found["Subject"]) == {
            path.split("/")[-1] for path in found["TagsList"]
        }
    assert keywords(photos / "z.xmp")["Rating"] == 4

    tagmill("export", "--format", "xmp", "--remove")
    assert {path: it[0] for path, it in snapshot(photos).items()} == {
        path: it[0] for path, it in before.items()
    }


def test_train_learns_only_a_persons_keywords_after_a_round_trip(
    tagmill, reference, tmp_path
):
    library = shutil.copytree(reference, tmp_path / "library")
    for word, ending in [("even", "[02468]"), ("odd", "[13579]")]:
        exiftool(
            "-overwrite_original",
            f"-XMP-dc:Subject={word}",
            *library.glob(f"*{ending}.jpg"),
        )
    tagmill("annotate", library, "--model", "colours", "--top", "2", "--format", "xmp")
    tagmill("export", "--format", "txt")
    # The documented way into Lightroom.
    fields = ["-XMP-dc:Subject", "-XMP-lr:HierarchicalSubject"]
    exiftool("-r", "-ext", "jpg", "-tagsfromfile", "%d%f.%e.xmp", *fields, library)
    assert "tagmill|red" in keywords(library / "0.jpg")["HierarchicalSubject"]
    trained = tagmill("train", library, "--model", "library", "--preset", "classic")
    assert "40 labelled images, 2 words" in trained.stderr

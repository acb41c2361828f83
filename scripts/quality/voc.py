"""Score tags from the built-in words on the 20 PASCAL VOC classes.

Precision and recall pool all (image, class) decisions. Tags outside the classes are
ignored, and an image with no prediction counts as one with no tags.
"""

import argparse
import json
from collections import Counter
from pathlib import Path, PurePosixPath

# The built-in words that count as each class. Narrower words bring these as parents.
CLASS_WORDS = {
    "aeroplane": {"airplane"},
    "bicycle": {"bicycle"},
    "bird": {"bird"},
    "boat": {"boat"},
    "bottle": {"bottle"},
    "bus": {"bus"},
    "car": {"car"},
    "cat": {"cat"},
    "chair": {"chair"},
    "cow": {"cow"},
    "diningtable": {"dining table"},
    "dog": {"dog"},
    "horse": {"horse"},
    "motorbike": {"motorcycle"},
    "person": {"person"},
    "pottedplant": {"potted plant"},
    "sheep": {"sheep"},
    "sofa": {"sofa"},
    "train": {"train"},
    "tvmonitor": {"television", "monitor"},
}

# The classes in each image, by file name without its folders.
Classes = dict[str, set[str]]


def read_labels(path: Path) -> Classes:
    rows = (line.partition("\t") for line in path.read_text("utf-8").splitlines())
    return {
        PurePosixPath(name).name: set(classes.split(",")) - {""}
        for name, _, classes in rows
        if name
    }


def read_predictions(path: Path) -> Classes:
    rows = (json.loads(line) for line in path.read_text("utf-8").splitlines())
    return {
        PurePosixPath(row["file_name"]).name: {
            name for name, words in CLASS_WORDS.items() if words & set(row["tags"])
        }
        for row in rows
    }


def print_row(name: str, right: int, given: int, present: int) -> None:
    precision = f"{right / given:.2f}" if given else "-"
    recall = f"{right / present:.2f}" if present else "-"
    print(f"{name:<12}{present:>8}{given:>8}{precision:>11}{recall:>8}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="lines of path<TAB>class,class")
    parser.add_argument("predictions", type=Path, help="annotate's JSON lines")
    arguments = parser.parse_args()
    labels = read_labels(arguments.labels)
    predictions = read_predictions(arguments.predictions)
    if not labels.keys() & predictions.keys():
        parser.error("the two files have no image in common")

    right: Counter[str] = Counter()
    given: Counter[str] = Counter()
    present: Counter[str] = Counter()
    for image, classes in labels.items():
        predicted = predictions.get(image, set())
        right.update(predicted & classes)
        given.update(predicted)
        present.update(classes)
    if unknown := present.keys() - CLASS_WORDS.keys():
        parser.error(f"not VOC classes: {', '.join(sorted(unknown))}")

    print(f"{'class':<12}{'present':>8}{'given':>8}{'precision':>11}{'recall':>8}")
    for name in CLASS_WORDS:
        print_row(name, right[name], given[name], present[name])
    print_row("all", right.total(), given.total(), present.total())


if __name__ == "__main__":
    main()

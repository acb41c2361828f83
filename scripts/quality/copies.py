"""Measures how well edited copies are recognised, by SIFT and by the classic preset's texture and colour.

    python scripts/quality/copies.py TAGMILL ORIGINALS DECOYS OTHERS...

Each argument after the program is a folder of JPEGs: the photos that are copied, photos of which 240 share
the copies' captions, and more photos to fill the reference. Needs pillow.
"""

import argparse
import json
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from edited_copies import EDITS, make

DECOYS = 240
Neighbours = dict[str, list[dict[str, Any]]]


def photos(*folders: Path) -> list[Path]:
    return [path for folder in folders for path in sorted(folder.rglob("*.jp*g"))]


def neighbours(tagmill: Path, work: Path) -> Neighbours:
    """Those of each query, in a reference where every photo has its folder's name for a tag."""
    reference = work / "reference"
    rows = (
        f"{path.relative_to(reference)}\t{path.parent.name}\n"
        for path in photos(reference)
    )
    (reference / "labels.tsv").write_text("".join(rows))
    options: list[str | Path] = ["--model", "copies", "--store", work / "store"]
    recipe = ["--preset", "classic", "--method", "expand", "--copies"]
    subprocess.run(
        [tagmill, "train", reference / "labels.tsv", *recipe, *options], check=True
    )
    output = subprocess.check_output(
        [tagmill, "similar", work / "queries", "--json", "--top", "30", *options]
    )
    found: Neighbours = defaultdict(list)
    for line in map(json.loads, output.splitlines()):
        found[line["image"]].append(line)
    return found


def scores(answers: dict[str, list[str]]) -> str:
    """Recall counts queries that got their original; precision counts the answers that were right."""
    verdicts = [
        [Path(name).stem == Path(query).stem for name in names]
        for query, names in answers.items()
    ]
    copies, given = (
        sum("original" in query for query in answers),
        sum(map(len, verdicts)),
    )
    recall = f"{100 * sum(map(any, verdicts)) / copies:.1f}" if copies else "-"
    precision = f"{100 * sum(map(sum, verdicts)) / given:.1f}" if given else "-"
    return f"{recall:>7} {precision:>9} {given:7}"


def report(found: Neighbours, queries: list[str]) -> None:
    verified = {
        query: [line["file_name"] for line in found[query] if line["verified"]]
        for query in queries
    }
    nearest = {}
    for query in queries:
        ranked = sorted(found[query], key=lambda line: -(line["similarity"] or 0))
        nearest[query] = [line["file_name"] for line in ranked[:1]]
    print(f"{'':14} {'SIFT, verified':>25}   {'LBP and colour, nearest':>25}")
    print(f"{'':14} " + "   ".join(2 * [" recall precision answers"]))
    for edit in [*EDITS, "unrelated", ""]:
        chosen = [query for query in queries if query.startswith(edit)]
        columns = (
            scores({query: answers[query] for query in chosen})
            for answers in (verified, nearest)
        )
        print(f"{edit or 'every query':14} " + "   ".join(columns))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("tagmill", "originals", "decoys"):
        parser.add_argument(name, type=Path)
    parser.add_argument("others", type=Path, nargs="+")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        make(
            work,
            photos(arguments.originals),
            photos(*arguments.others),
            photos(arguments.decoys)[:DECOYS],
        )
        queries = [
            str(path.relative_to(work / "queries")) for path in photos(work / "queries")
        ]
        report(neighbours(arguments.tagmill, work), queries)


if __name__ == "__main__":
    main()

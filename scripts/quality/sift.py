"""Sets tagmill's SIFT and kd-tree beside OpenCV's, on one core, by CPU time.

    cargo build --release -p tagmill-learn --example sift_probe
    python scripts/quality/sift.py target/release/examples/sift_probe AFFINE PHOTOS

AFFINE holds Oxford sequences (img1.png to img6.png, H1to2p to H1to6p); PHOTOS holds JPEGs of about 500 px.
Needs numpy and opencv-python-headless.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

Features = tuple[np.ndarray, np.ndarray]
UNLIMITED = 1_000_000


class Probe:
    def __init__(self, program: Path, scratch: Path) -> None:
        self.program, self.scratch = program, scratch

    def run(self, *arguments: object) -> tuple[bytes, float]:
        """The output, and the CPU seconds taken. Arrays are passed as files."""
        command = [str(self.program)]
        for index, argument in enumerate(arguments):
            if isinstance(argument, np.ndarray):
                argument.tofile(self.scratch / str(index))
                argument = self.scratch / str(index)
            command.append(str(argument))
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        return output, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    def sift(self, grey: np.ndarray, limit: int) -> Features:
        rows = np.frombuffer(
            self.run("sift", grey, grey.shape[1], limit, 1)[0], "<f4"
        ).reshape(-1, 130)
        # OpenCV and the homographies put a pixel's centre at whole coordinates.
        return rows[:, :2] - 0.5, rows[:, 2:].copy()


def read_grey(path: Path) -> np.ndarray:
    grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if grey is None:
        raise SystemExit(f"cannot read {path}")
    return grey


def opencv_sift(grey: np.ndarray, limit: int) -> Features:
    keypoints, descriptors = cv2.SIFT.create(limit).detectAndCompute(grey, None)
    return np.array([point.pt for point in keypoints]), descriptors


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def count_matches(
    first: Features, second: Features, homography: np.ndarray, zoom: float
) -> np.ndarray:
    """Matches that pass the ratio test at 0.8: those within 3 px of the truth, and all of them."""
    pairs = cv2.BFMatcher().knnMatch(first[1], second[1], k=2)
    kept = np.array(
        [(a.queryIdx, a.trainIdx) for a, b in pairs if a.distance < 0.8 * b.distance]
    )
    source, target = (
        (first[0][kept[:, 0]] + 0.5) / zoom - 0.5,
        (second[0][kept[:, 1]] + 0.5) / zoom - 0.5,
    )
    errors = np.linalg.norm(
        cv2.perspectiveTransform(source[None], homography)[0] - target, axis=1
    )
    return np.array([(errors * zoom < 3).sum(), len(kept)])


def compare_matches(probe: Probe, affine: Path) -> None:
    for side, limit in ((UNLIMITED, UNLIMITED), (512, 600)):
        print(
            "full size, every keypoint"
            if limit == UNLIMITED
            else f"{side} px, {limit} keypoints"
        )
        for sequence in sorted(path for path in affine.iterdir() if path.is_dir()):
            greys = [read_grey(sequence / f"img{n}.png") for n in range(1, 7)]
            zoom = min(1, side / max(greys[0].shape))
            greys = [
                cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
                for grey in greys
            ]
            truths = [np.loadtxt(sequence / f"H1to{n}p") for n in range(2, 7)]
            for name, sift in (("tagmill", probe.sift), ("OpenCV", opencv_sift)):
                first, *rest = (sift(grey, limit) for grey in greys)
                counts = (
                    count_matches(first, other, truth, zoom)
                    for other, truth in zip(rest, truths, strict=True)
                )
                correct, total = np.sum(list(counts), axis=0)
                print(f"  {sequence.name:8} {name:8} {correct:6} correct of {total:6}")


def compare_speed(probe: Probe, greys: list[np.ndarray]) -> None:
    for limit in (600, UNLIMITED):
        ours = theirs = 0.0
        for grey in greys:
            once, often = (
                probe.run("sift", grey, grey.shape[1], limit, repeats)[1]
                for repeats in (1, 6)
            )
            ours += (often - once) / 5
            theirs += min(seconds(opencv_sift, grey, limit) for _ in range(2))
        each = 1000 / len(greys)
        print(
            f"SIFT, at most {limit}: {ours * each:.1f} ms, OpenCV {theirs * each:.1f} ms, {theirs / ours:.1f}x"
        )


def compare_trees(probe: Probe, greys: list[np.ndarray]) -> None:
    """Both index the same points, and are asked for those of rotated and shrunken copies."""
    descriptors = np.vstack([probe.sift(grey, UNLIMITED)[1] for grey in greys])
    turn = cv2.getRotationMatrix2D((250, 190), 30, 0.7)
    copies = np.vstack(
        [
            probe.sift(cv2.warpAffine(grey, turn, (500, 380)), 200)[1]
            for grey in greys[:25]
        ]
    )
    mean, axes = cv2.PCACompute(descriptors, np.empty(0), maxComponents=40)
    points, queries = (
        np.clip((rows - mean) @ axes.T * 160 + 128.5, 0, 255) // 1
        for rows in (descriptors, copies)
    )
    lengths = (points**2).sum(1)
    nearest = [
        (lengths - 2 * chunk @ points.T).min(1) for chunk in np.array_split(queries, 50)
    ]
    exact = np.concatenate(nearest) + (queries**2).sum(1)

    as_bytes = points.astype(np.uint8), queries.astype(np.uint8)
    build = min(probe.run("tree", *as_bytes, 1, 0)[1] for _ in range(3))
    print(f"kd-tree of {len(points)} points\n  tagmill: build {build:.3f} s")
    for leaves in (4, 12, 32):
        output, taken = probe.run("tree", *as_bytes, leaves, 20)
        recall = np.mean(np.frombuffer(output, "<u2")[: len(exact)] == exact)
        print(
            f"    {leaves:4} leaves: recall {recall:.3f}, {(taken - build) / 20 / len(exact) * 1e6:.1f} us a query"
        )
    for trees in (1, 4):
        flann = cv2.flann.Index()
        print(
            f"  FLANN, {trees} trees: build {seconds(flann.build, points, {'algorithm': 1, 'trees': trees}):.3f} s"
        )
        for checks in (16, 32, 64, 128, 256):
            start = time.process_time()
            distances = flann.knnSearch(queries, 2, params={"checks": checks})[1][:, 0]
            taken, recall = time.process_time() - start, np.mean(distances == exact)
            print(
                f"    {checks:4} checks: recall {recall:.3f}, {taken / len(exact) * 1e6:.1f} us a query"
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("probe", "affine", "photos"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    greys = [read_grey(path) for path in sorted(arguments.photos.glob("*.jpg"))]
    with tempfile.TemporaryDirectory() as scratch:
        probe = Probe(arguments.probe, Path(scratch))
        compare_matches(probe, arguments.affine)
        compare_speed(probe, greys[:30])
        compare_trees(probe, greys)


if __name__ == "__main__":
    main()

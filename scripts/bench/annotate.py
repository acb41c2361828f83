"""Times `tagmill annotate` beside a Pillow and ONNX Runtime int8 pipeline, from files to tags on all cores.

Each time is that of a whole process, loading its model included. The peer's settings are the fastest of those
tried. Fails if tagmill is slower than the peer or needs more than 1.5 GiB.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from PIL import Image

HERE = Path(__file__).parent
MAX_PEAK_MIB = 1536


@dataclass
class Timing:
    seconds: float
    cpu_seconds: float
    peak_mib: float


def measure(command: list[str | Path], output: Path, images: int) -> Timing:
    output.unlink(missing_ok=True)
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            log.seek(0)
            sys.exit(f"{command[0]} exited with {process.returncode}:\n{log.read()}")
    if (tagged := len(output.read_bytes().splitlines())) != images:
        sys.exit(f"{command[0]} tagged {tagged} of {images} images")
    return Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


@dataclass
class Contest:
    tagmill: Path
    peer_model: Path
    scratch: Path

    def copy(self, photos: list[Path]) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        for index, photo in enumerate(photos):
            shutil.copyfile(photo, folder / f"{index}{photo.suffix}")
        return folder

    def warm_store(self) -> Timing:
        """Stores the encoder and the words' embeddings, by tagging an image that is not timed."""
        image, output = self.scratch / "other.jpg", self.scratch / "out.jsonl"
        Image.radial_gradient("L").save(image)
        return measure(
            [
                self.tagmill,
                "annotate",
                image,
                "--store",
                self.scratch / "warm",
                "-o",
                output,
            ],
            output,
            1,
        )

    def run_tagmill(self, photos: list[Path]) -> Timing:
        """On new copies of the photos and of the warm store, so that no earlier result can be reused."""
        folder, store, output = (
            self.copy(photos),
            self.scratch / "store",
            self.scratch / "out.jsonl",
        )
        shutil.copytree(self.scratch / "warm", store)
        os.sync()
        timing = measure(
            [self.tagmill, "annotate", folder, "--store", store, "-o", output],
            output,
            len(photos),
        )
        shutil.rmtree(store)
        shutil.rmtree(folder)
        return timing

    def run_peer(self, photos: list[Path], settings: list[str]) -> Timing:
        folder, output = self.copy(photos), self.scratch / "out.jsonl"
        os.sync()
        timing = measure(
            [
                sys.executable,
                HERE / "peer.py",
                self.peer_model,
                folder,
                output,
                *settings,
            ],
            output,
            len(photos),
        )
        shutil.rmtree(folder)
        return timing

    def best_peer_settings(self, photos: list[Path]) -> list[str]:
        cores = len(os.sched_getaffinity(0))
        trials = [
            [f"--threads={threads}", f"--batch={batch}"]
            for threads in sorted({1, cores})
            for batch in [1, 4]
        ]
        return min(
            trials,
            key=lambda settings: self.run_peer(photos[: 16 * cores], settings).seconds,
        )


def spread(values: list[float]) -> str:
    return f"{median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def describe(name: str, timings: list[Timing], images: int) -> str:
    rate = spread([images / timing.seconds for timing in timings])
    cpu = 1000 * median(timing.cpu_seconds for timing in timings) / images
    peak = max(timing.peak_mib for timing in timings)
    return f"{name:8}{rate} images/s, {cpu:.0f} ms of CPU an image, peak {peak:.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="JPEG and PNG photos, searched recursively"
    )
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--tagmill", type=Path, required=True)
    parser.add_argument("--peer-model", type=Path, required=True)
    arguments = parser.parse_args()
    photos = sorted(
        path
        for path in arguments.folder.rglob("*")
        if path.suffix.lower() in {".jpg", ".jpeg", ".png"}
    )
    if not photos or arguments.runs < 1:
        parser.error(f"needs at least one run, and one photo in {arguments.folder}")

    # In a process of its own, since a child's peak memory starts from its parent's.
    if not (arguments.peer_model / "words.npz").exists():
        subprocess.run(
            [sys.executable, HERE / "export_peer.py", arguments.peer_model], check=True
        )

    with tempfile.TemporaryDirectory() as scratch:
        contest = Contest(arguments.tagmill, arguments.peer_model, Path(scratch))
        first = contest.warm_store()
        print(
            f"tagmill's first run, which fills the store: {first.seconds:.1f} s, peak {first.peak_mib:.0f} MiB"
        )
        settings = contest.best_peer_settings(photos)
        print(
            f"{len(photos)} photos on {len(os.sched_getaffinity(0))} cores; peer at {' '.join(settings)}"
        )
        pairs = [
            (contest.run_tagmill(photos), contest.run_peer(photos, settings))
            for _ in range(arguments.runs)
        ]

    ours, theirs = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    ratios = [peer.seconds / tagmill.seconds for tagmill, peer in pairs]
    print(describe("tagmill", ours, len(photos)))
    print(describe("peer", theirs, len(photos)))
    print(f"ratio   {spread(ratios)}, the median and range of {len(pairs)} runs")
    if (
        median(ratios) < 1
        or max(timing.peak_mib for timing in [first, *ours]) > MAX_PEAK_MIB
    ):
        sys.exit("tagmill is slower than the peer, or needs too much memory")


if __name__ == "__main__":
    main()

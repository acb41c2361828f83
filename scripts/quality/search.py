"""Trains from a word list alone, through a mock SearXNG over labelled photos, and sets that beside zero-shot.

    python scripts/quality/search.py TAGMILL DATA [--photos N]

DATA holds words.txt, train.tsv and test.tsv. The mock knows N random training photos. A fifth of its results
lack the word, a tenth of its links are dead, and no result has any text. The store is tagmill's usual one.
"""

import argparse
import json
import random
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

PAGE = 20
WRONG, DEAD = 0.2, 0.1
Photo = tuple[Path, list[str]]


def results(photos: list[Photo], word: str) -> list[str]:
    rng = random.Random(word)
    right = [number for number, (_, words) in enumerate(photos) if word in words]
    others = [number for number, (_, words) in enumerate(photos) if word not in words]
    # Rounded at random, so that rare words have their share of wrong results too.
    found = right + rng.sample(
        others, int(len(right) * WRONG / (1 - WRONG) + rng.random())
    )
    rng.shuffle(found)
    return [
        f"/{'dead' if rng.random() < DEAD else 'photo'}/{number}" for number in found
    ]


def serve(photos: list[Photo]) -> str:
    class Mock(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            url, body = urlsplit(self.path), b""
            if url.path == "/search":
                query = parse_qs(url.query)
                links = results(photos, query["q"][0])[
                    (int(query["pageno"][0]) - 1) * PAGE :
                ][:PAGE]
                body = json.dumps(
                    {"results": [{"img_src": link} for link in links]}
                ).encode()
            elif url.path.startswith("/photo/"):
                body = photos[int(url.path.removeprefix("/photo/"))][0].read_bytes()
            self.send_response(200 if body else 404)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = 64
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tagmill", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--photos", type=int, default=1200)
    arguments = parser.parse_args()
    data = arguments.data
    rows = [
        line.partition("\t") for line in (data / "train.tsv").read_text().splitlines()
    ]
    photos = [
        (data / name, tags.split(","))
        for name, _, tags in random.Random(0).sample(rows, arguments.photos)
    ]
    test = [
        str(data / line.split("\t")[0])
        for line in (data / "test.tsv").read_text().splitlines()
    ]

    def tagmill(*command: str | Path) -> None:
        subprocess.run([arguments.tagmill, *command], check=True)

    words = data / "words.txt"
    search = [
        "--search",
        "searxng",
        "--search-url",
        serve(photos),
        "--allow-private-links",
    ]
    tagmill("train", "--words", words, "--model", "searched", *search)
    with tempfile.TemporaryDirectory() as scratch:
        listing, tags = Path(scratch, "test.txt"), Path(scratch, "tags.jsonl")
        listing.write_text("\n".join(test))
        for tagger in (["--words", str(words)], ["--model", "searched"]):
            for choice in (["--top", "5"], []):
                print("\n", *tagger, *choice, flush=True)
                tagmill("annotate", listing, *tagger, *choice, "-o", tags)
                tagmill(
                    "evaluate",
                    data / "test.tsv",
                    "--predictions",
                    tags,
                    "--train",
                    data / "train.tsv",
                )
                tags.unlink()


if __name__ == "__main__":
    main()

"""Rendering the chart, and running programs. MILL_BIN names the driver; the workers lie beside it."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/helm/tagmill"
VALUES = Path(__file__).parent / "values"
BIN = Path(os.environ["MILL_BIN"]).parent
STAGES = {path.stem for path in (ROOT / "workers/bin").glob("*.rs")} - {"tagmill"}


def run(*command, **options):
    """The output of a command that must succeed."""
    done = subprocess.run(
        command, capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def render(values, **overrides):
    """The objects of the release `mill` in the namespace `photos`."""
    command = ["helm", "template", "mill", CHART, "--namespace", "photos"]
    files = ["--values", VALUES / f"{values}.yaml", "--values", "-"]
    return list(
        filter(
            None, yaml.safe_load_all(run(*command, *files, input=json.dumps(overrides)))
        )
    )


def of_kind(objects, kind):
    """Objects by name, less the release's own."""
    return {
        each["metadata"]["name"].removeprefix("mill-tagmill-"): each
        for each in objects
        if each["kind"] == kind
    }


def pod_of(workload):
    spec = workload["spec"]
    return spec.get("jobTemplate", workload)["spec"]["template"]["spec"]


def free_ports(count):
    return run(sys.executable, ROOT / "scripts/lib/free_ports.py", str(count)).split()


def fetch(url):
    """The body of a successful answer, or None."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError), direct.open(url, timeout=30) as answer:
        return answer.read().decode()


class Process:
    def __init__(self, command, env, **options):
        self.output = tempfile.TemporaryFile()  # noqa: SIM115
        self.child = subprocess.Popen(
            command, env=env, stdout=self.output, stderr=subprocess.STDOUT, **options
        )

    def log(self):
        return os.pread(self.output.fileno(), 1 << 20, 0).decode()

    def wait_until(self, condition):
        deadline = time.monotonic() + 300
        while not condition():
            assert self.child.poll() is None and time.monotonic() < deadline, self.log()
            time.sleep(0.1)

    def succeeds(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.child.wait(300)
        assert self.child.returncode == 0, self.log()
        return self.log()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.kill()
        self.child.wait()
        self.output.close()


@contextlib.contextmanager
def server_home():
    """A folder for a server, and the options that start it there, unprivileged."""
    with tempfile.TemporaryDirectory() as home:
        options = {"cwd": home}
        if os.geteuid() == 0:
            os.chown(home, 65534, 65534)
            options |= {"user": 65534, "group": 65534, "extra_groups": []}
        yield Path(home), options

"""Runs containers as plain processes, with their own commands and variables and no others.

Only what a container runtime would provide differs: a mount becomes a folder, and a port one on loopback.
"""

import contextlib
import json
import random
import re
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image
from support import BIN, STAGES, Process, fetch, free_ports, pod_of, run

COLOURS = {"red": (200, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 200)}


def paint(folder, each):
    """Fills a subfolder for each colour, and returns each image's colour by its name."""
    names = {
        f"{colour}/{number}.png": colour for colour in COLOURS for number in range(each)
    }
    for name, colour in names.items():
        noise = random.Random(f"{folder.name}/{name}").randbytes(64 * 64 * 3)
        (folder / colour).mkdir(parents=True, exist_ok=True)
        plain = Image.new("RGB", (64, 64), COLOURS[colour])
        Image.blend(plain, Image.frombytes("RGB", (64, 64), noise), 0.3).save(
            folder / name
        )
    return names


@dataclass
class Container:
    command: list
    env: dict
    mounts: dict

    def running(self, *arguments):
        """The driver with other arguments, as `kubectl exec` or `compose run` would start it."""
        return replace(self, command=[self.command[0], *arguments])

    @contextlib.contextmanager
    def start(self):
        [port] = free_ports(1)

        def on_this_machine(text):
            for path, folder in self.mounts.items():
                if Path(text).is_relative_to(path):
                    return str(folder / Path(text).relative_to(path))
            return re.sub(r"^0\.0\.0\.0:\d+$", f"127.0.0.1:{port}", text)

        command = [BIN / self.command[0], *map(on_this_machine, self.command[1:])]
        env = {name: on_this_machine(value) for name, value in self.env.items()}
        with (
            tempfile.TemporaryDirectory() as home,
            Process(command, env | {"HOME": home}, cwd=home) as process,
        ):
            process.get = lambda path: fetch(f"http://127.0.0.1:{port}{path}")
            yield process

    def succeeds(self):
        with self.start() as process:
            return process.succeeds()

    def read_s3(self, address):
        env = self.env
        keys = f"{env['AWS_ACCESS_KEY_ID']}:{env['AWS_SECRET_ACCESS_KEY']}"
        signed = [
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "--header",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
        ]
        return curl(
            *signed,
            "--user",
            keys,
            f"{env['AWS_ENDPOINT_URL']}/{address.removeprefix('s3://')}",
        )


def curl(*arguments):
    return run(
        "curl",
        "--disable",
        "--silent",
        "--show-error",
        "--fail",
        "--noproxy",
        "*",
        *arguments,
    )


def from_pod(workload, secrets, config_maps, claims, scratch):
    pod = pod_of(workload)
    [container] = pod["containers"]
    env = {}
    for source in container.get("envFrom", []):
        env |= secrets[source["secretRef"]["name"]]
    for variable in container["env"]:
        key = variable.get("valueFrom", {}).get("secretKeyRef")
        env[variable["name"]] = (
            secrets[key["name"]][key["key"]] if key else variable["value"]
        )

    def folder_for(volume):
        if claim := volume.get("persistentVolumeClaim"):
            return claims[claim["claimName"]]
        folder = Path(tempfile.mkdtemp(dir=scratch))
        if config_map := volume.get("configMap"):
            for name, text in config_maps[config_map["name"]].items():
                (folder / name).write_text(text)
        return folder

    folders = {volume["name"]: folder_for(volume) for volume in pod["volumes"]}
    mounts = {
        mount["mountPath"]: folders[mount["name"]]
        for mount in container["volumeMounts"]
    }
    return Container(container["command"], env, mounts)


@contextlib.contextmanager
def all_running(workers):
    """Starts a worker of each stage, and afterwards checks that each ends well on SIGTERM."""
    assert set(workers) == STAGES
    with contextlib.ExitStack() as stack:
        started = {
            stage: stack.enter_context(worker.start())
            for stage, worker in workers.items()
        }
        for process in started.values():
            process.wait_until(
                lambda process=process: process.get("/healthz") == "ok\n"
            )
        yield started
        for process in started.values():
            process.child.terminate()
        for process in started.values():
            process.succeeds()


def tag_from_zero_workers(driver, workers, queue_url):
    """Runs the driver as under an autoscaler, and returns what the last workers' /metrics said."""
    with driver.start() as driving:
        # What KEDA asks. The queue may not exist before the driver's first task.
        driving.wait_until(
            lambda: json.loads(curl("--no-fail", queue_url)).get("messages")
        )
        with workers["extract"].start() as first:
            busy = re.compile(
                r"^tagmill_(tasks_running|images_total)\S* [1-9]", re.MULTILINE
            )
            first.wait_until(lambda: busy.search(first.get("/metrics") or ""))
            first.child.terminate()
            assert "finishing the tasks in hand" in first.succeeds()
        assert driving.child.poll() is None, driving.log()
        with all_running(workers) as started:
            driving.succeeds()
            return "".join(process.get("/metrics") for process in started.values())


def first_tags(jsonl):
    return {
        row["file_name"]: row["tags"][0] for row in map(json.loads, jsonl.splitlines())
    }

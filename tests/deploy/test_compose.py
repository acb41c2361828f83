"""The Compose file, as Compose reads it: its workers, its driver and its S3 server run as processes."""

import json
import os
import secrets
import shutil
from urllib.parse import urlsplit

import pytest
from containers import Container, all_running, curl, first_tags, tag_from_zero_workers
from support import ROOT, STAGES, Process, fetch, free_ports, run, server_home

BROKER = urlsplit(os.environ["MILL_AMQP_URL"])
VARIABLES = {
    "RABBITMQ_PASSWORD": BROKER.password,
    "S3_SECRET_KEY": secrets.token_hex(16),
    "PHOTOS": "/srv",
}


def services(variables):
    compose = [
        shutil.which("docker-compose"),
        "--file",
        ROOT / "deploy/compose.yaml",
        "--env-file",
        os.devnull,
    ]
    return json.loads(
        run(
            *compose, "--profile", "driver", "config", "--format", "json", env=variables
        )
    )["services"]


@pytest.mark.parametrize("missing", VARIABLES)
def test_nothing_has_a_default(missing):
    with pytest.raises(AssertionError, match=missing):
        services(VARIABLES | {missing: ""})


def test_ports_bind_to_loopback():
    ports = [
        port
        for service in services(VARIABLES).values()
        for port in service.get("ports", [])
    ]
    assert {port.get("host_ip") for port in ports} == {"127.0.0.1"}


@pytest.fixture
def s3_address():
    """SeaweedFS with the file's own command and keys, on free ports."""
    service = services(VARIABLES)["s3"]
    flags = [
        f"-{part}.port{kind}"
        for part in ["s3", "master", "volume", "filer"]
        for kind in ["", ".grpc"]
    ]
    ports = free_ports(len(flags))
    command = [
        shutil.which("weed"),
        *service["command"],
        *map("{}={}".format, flags, ports),
    ]
    command += [
        "-s3.ip.bind=127.0.0.1",
        "-dir=.",
        "-filer.localSocket=filer.sock",
        "-s3.localSocket=s3.sock",
    ]
    with (
        server_home() as (_, options),
        Process(command, service["environment"], **options) as server,
    ):
        server.wait_until(
            lambda: fetch(f"http://127.0.0.1:{ports[0]}/healthz") is not None
        )
        yield f"127.0.0.1:{ports[0]}"


def test_the_services_tag_a_folder(data, s3_address, tmp_path):
    described = services(VARIABLES | {"PHOTOS": str(data.folder)})
    account = described["rabbitmq"]["environment"]
    assert (account["RABBITMQ_DEFAULT_USER"], account["RABBITMQ_DEFAULT_PASS"]) == (
        BROKER.username,
        BROKER.password,
    )

    def container(service):
        env = {
            name: value.replace("//s3:8333", f"//{s3_address}").replace(
                "@rabbitmq:5672", f"@127.0.0.1:{BROKER.port}"
            )
            for name, value in service["environment"].items()
        }
        mounts = {
            each["target"]: tmp_path / each["source"]
            for each in service.get("volumes", [])
        }
        return Container(service.get("entrypoint") or service["command"], env, mounts)

    workers = {stage: container(described[stage]) for stage in STAGES}
    driver = container(described["tagmill"])
    assert (
        driver.mounts["/photos"] == workers["extract"].mounts["/photos"] == data.folder
    )
    with all_running(workers):
        labels = ["/photos/labelled", "--labels-from", "folders"]
        driver.running(
            "train", *labels, "--model", "colours", "--preset", "classic"
        ).succeeds()

    output = "s3://tagmill/tags.jsonl"
    annotate = driver.running(
        "annotate",
        "/photos/photos",
        "--model",
        "colours",
        "--max-failed",
        "5",
        "-o",
        output,
    )
    tag_from_zero_workers(
        annotate,
        workers,
        f"{os.environ['MILL_AMQP_ADMIN_URL']}/api/queues/%2f/tagmill.extract",
    )
    assert first_tags(driver.read_s3(output)) == data.colours
    with pytest.raises(AssertionError, match="403"):
        curl(f"http://{s3_address}/tagmill/tags.jsonl")

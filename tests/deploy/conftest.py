"""One installation of the chart, whose pods run against the test servers."""

import os
import secrets
from types import SimpleNamespace

import pytest
from containers import all_running, from_pod, paint, tag_from_zero_workers
from support import of_kind, render


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Labelled images, and more to tag than one worker can hold, among them a broken file."""
    folder = tmp_path_factory.mktemp("data")
    paint(folder / "labelled", 8)
    colours = paint(folder / "photos", 50)
    (folder / "photos/broken.jpg").write_bytes(b"\xff\xd8\xff\xe0 cut short")
    return SimpleNamespace(folder=folder, colours=colours)


@pytest.fixture(scope="session")
def release(data, tmp_path_factory):
    name, env = f"chart-{secrets.token_hex(4)}", os.environ
    output = f"s3://tagmill/{name}/tags.jsonl"
    objects = render(
        "full",
        store=f"s3://tagmill/{name}/store",
        queue={"prefix": name},
        s3={"endpoint": env["MILL_S3_ENDPOINT"]},
        annotate={"nightly": {"output": output}},
    )
    keys = {
        "AWS_ACCESS_KEY_ID": env["MILL_S3_KEY"],
        "AWS_SECRET_ACCESS_KEY": env["MILL_S3_SECRET"],
    }
    cluster = {
        "secrets": {"tagmill-queue": {"url": env["MILL_AMQP_URL"]}, "tagmill-s3": keys},
        "config_maps": {
            each["metadata"]["name"]: each["data"]
            for each in of_kind(objects, "ConfigMap").values()
        },
        "claims": {"data": data.folder},
        "scratch": tmp_path_factory.mktemp("volumes"),
    }
    workers, cron_jobs, jobs = (
        {
            name: from_pod(each, **cluster)
            for name, each in of_kind(objects, kind).items()
        }
        for kind in ["Deployment", "CronJob", "Job"]
    )
    jobs = {name.split("-")[0]: job for name, job in jobs.items()} | cron_jobs
    return SimpleNamespace(
        objects=objects, workers=workers, jobs=jobs, output=output, prefix=name
    )


@pytest.fixture(scope="session")
def nightly_scrape(release):
    """The workers' metrics after a nightly job, whose model was trained, exported, removed and imported."""
    train = release.jobs["train"]
    with all_running(release.workers):
        train.succeeds()
    train.running("model", "export", "colours", "/data/model.tagmill").succeeds()
    train.running("model", "remove", "colours").succeeds()
    train.running("gc", "--keep", "0").succeeds()
    release.jobs["import"].succeeds()
    queue = of_kind(release.objects, "ScaledObject")["extract"]["spec"]["triggers"][0][
        "metadata"
    ]["queueName"]
    return tag_from_zero_workers(
        release.jobs["annotate-nightly"],
        release.workers,
        f"{os.environ['MILL_AMQP_ADMIN_URL']}/api/queues/%2f/{queue}",
    )

"""The real programs, started as the chart's pods would be."""

import json
import os

from containers import curl, first_tags
from support import of_kind, pod_of


def test_the_nightly_job_tags_all_but_the_broken_file(release, data, nightly_scrape):
    written = release.jobs["annotate-nightly"].read_s3(release.output)
    assert first_tags(written) == data.colours


def test_after_gc_the_next_night_needs_no_worker(release, nightly_scrape):
    release.jobs["gc"].succeeds()
    assert "150 tagged (150 reused)" in release.jobs["annotate-nightly"].succeeds()


def test_a_jobs_words_reach_the_driver(release):
    [words] = of_kind(release.objects, "ConfigMap")["annotate-words"]["data"].values()
    assert words.splitlines() == ["cat", 'it\'s "café": #1']
    assert "words.txt" in release.jobs["annotate-words"].succeeds()


def test_keda_watches_the_queues_that_workers_declare(release, nightly_scrape):
    queues = json.loads(
        curl(f"{os.environ['MILL_AMQP_ADMIN_URL']}/api/queues?columns=name")
    )
    for scaler in of_kind(release.objects, "ScaledObject").values():
        assert {
            "name": scaler["spec"]["triggers"][0]["metadata"]["queueName"]
        } in queues


def test_probes_and_scrapes_reach_the_workers(release):
    [monitor] = of_kind(release.objects, "PodMonitor").values()
    for stage, deployment in of_kind(release.objects, "Deployment").items():
        labels = deployment["spec"]["template"]["metadata"]["labels"]
        assert monitor["spec"]["selector"]["matchLabels"].items() <= labels.items()
        [container] = pod_of(deployment)["containers"]
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        requests = [
            container[probe]["httpGet"] for probe in ["readinessProbe", "livenessProbe"]
        ]
        with release.workers[stage].start() as worker:
            worker.wait_until(lambda: worker.get("/healthz"))
            for request in requests + monitor["spec"]["podMetricsEndpoints"]:
                assert f"0.0.0.0:{ports[request['port']]}" in container["command"]
                assert worker.get(request["path"]) is not None

"""The alerts fire when they should, and they and the dashboard name only series that exist."""

import json
import os
import re
import shutil
from pathlib import Path

import yaml
from support import fetch, of_kind, render, run

# No test can run kube-state-metrics. These are from its page on CronJob metrics.
KUBE_STATE_METRICS = {
    "kube_cronjob_created",
    "kube_cronjob_spec_suspend",
    "kube_cronjob_status_active",
    "kube_cronjob_status_last_successful_time",
}
CASES = Path(__file__).parent / "alerts.yaml"


def rules(objects):
    [rule] = of_kind(objects, "PrometheusRule").values()
    return [each for group in rule["spec"]["groups"] for each in group["rules"]]


def panel_queries(objects):
    [dashboard] = map(
        json.loads, of_kind(objects, "ConfigMap")["dashboard"]["data"].values()
    )
    variables = {
        each["name"]: each["query"] for each in dashboard["templating"]["list"]
    } | {"__rate_interval": "1m"}
    queries = [
        target["expr"] for panel in dashboard["panels"] for target in panel["targets"]
    ]
    return [
        re.sub(r"\$(\w+)", lambda name: variables[name[1]], query) for query in queries
    ]


def promtool(folder, rules, *arguments):
    (folder / "rules.yaml").write_text(
        yaml.safe_dump({"groups": [{"name": "tagmill", "rules": rules}]})
    )
    run("promtool", *arguments, cwd=folder)


def test_each_alert_fires_and_only_when_it_should(tmp_path):
    alerts = rules(render("full", annotate={"nightly": {"alertAfterHours": 2}}))
    # The cases compare labels, and leave the wording free.
    unworded = [
        {key: value for key, value in alert.items() if key != "annotations"}
        for alert in alerts
    ]
    promtool(tmp_path, alerts, "check", "rules", "rules.yaml")
    promtool(tmp_path, unworded, "test", "rules", shutil.copy(CASES, tmp_path))
    checks = [
        check
        for case in yaml.safe_load(CASES.read_text())["tests"]
        for check in case["alert_rule_test"]
    ]
    assert {check["alertname"] for check in checks if "exp_alerts" in check} == {
        alert["alert"] for alert in alerts
    }


def test_the_panels_queries_parse(tmp_path):
    queries = enumerate(panel_queries(render("full")))
    promtool(
        tmp_path,
        [{"record": f"panel{n}", "expr": query} for n, query in queries],
        "check",
        "rules",
        "rules.yaml",
    )


def test_every_series_is_in_a_real_scrape(release, nightly_scrape):
    families = "family=queue_coarse_metrics&family=queue_consumer_count"
    scrape = nightly_scrape + fetch(
        f"{os.environ['MILL_AMQP_METRICS_URL']}/metrics/detailed?{families}"
    )
    scraped = [
        (name, dict(re.findall(r'(\w+)="([^"]*)"', labels)))
        for name, labels in re.findall(r"^(\w+)(\S*) ", scrape, re.MULTILINE)
    ]
    queries = [rule["expr"] for rule in rules(release.objects)] + panel_queries(
        release.objects
    )
    selectors = set(re.findall(r"(\w+)\{([^}]*)\}", "\n".join(queries)))
    assert KUBE_STATE_METRICS < {name for name, _ in selectors}
    for name, matchers in selectors:
        wanted = dict(re.findall(r'(\w+)=~?"([^"]*)"', matchers))
        # Prometheus adds these.
        own = {
            label: pattern
            for label, pattern in wanted.items()
            if label not in ["namespace", "pod"]
        }
        assert name in KUBE_STATE_METRICS or any(
            name == found
            and all(
                re.fullmatch(pattern, labels.get(label, ""))
                for label, pattern in own.items()
            )
            for found, labels in scraped
        ), (name, matchers)

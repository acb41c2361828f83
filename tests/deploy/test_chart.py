"""The chart's objects, as a real API server sees them, and beside the code that they must agree with."""

import json
import os
import re
import secrets
import shutil
import tomllib
from pathlib import Path

import pytest
import yaml
from support import (
    CHART,
    ROOT,
    STAGES,
    VALUES,
    Process,
    free_ports,
    of_kind,
    pod_of,
    render,
    run,
    server_home,
)

KEDA_CRDS = Path(os.environ.get("MILL_KEDA_CRDS", ROOT / "../shared/data/keda-crds"))
SETS = sorted(path.stem for path in VALUES.glob("*.yaml"))


def any_fields(group, version, kind):
    """A definition that lets the server check a custom object's metadata, though not its spec."""
    plural = f"{kind.lower()}s"
    schema = {
        "openAPIV3Schema": {
            "type": "object",
            "x-kubernetes-preserve-unknown-fields": True,
        }
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {"name": version, "served": True, "storage": True, "schema": schema}
            ],
        },
    }


def definitions():
    monitoring = [
        any_fields("monitoring.coreos.com", "v1", kind)
        for kind in ["PodMonitor", "PrometheusRule"]
    ]
    keda = [yaml.safe_load(path.read_text()) for path in KEDA_CRDS.glob("*.yaml")] or [
        any_fields("keda.sh", "v1alpha1", kind)
        for kind in ["ScaledObject", "TriggerAuthentication"]
    ]
    return monitoring + keda


@pytest.fixture(scope="module")
def validate():
    client, peer, api = free_ports(3)
    client, peer = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"
    token = secrets.token_hex()
    etcd = f"""{shutil.which("etcd")} --listen-client-urls={client} --advertise-client-urls={client}
        --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"""
    apiserver = f"""{shutil.which("kube-apiserver")} --etcd-servers={client} --secure-port={api}
        --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
        --cert-dir=. --token-auth-file=tokens --authorization-mode=RBAC --service-cluster-ip-range=10.0.0.0/24
        --service-account-issuer=test --service-account-key-file=key --service-account-signing-key-file=key"""

    with server_home() as (home, options):

        def kubectl(*arguments, objects=()):
            server = [f"--server=https://127.0.0.1:{api}", f"--token={token}"]
            server += [f"--certificate-authority={home}/apiserver.crt"]
            given = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
            return run(
                shutil.which("kubectl"),
                *server,
                *arguments,
                input=given,
                env={"HOME": home},
            )

        def is_ready():
            try:
                return kubectl("get", "--raw", "/readyz")
            except AssertionError:
                return False

        (home / "tokens").write_text(f"{token},test,test,system:masters\n")
        (home / "key").write_text(
            run("openssl", "ecparam", "-genkey", "-noout", "-name", "prime256v1")
        )
        with (
            Process(etcd.split(), {}, **options),
            Process(apiserver.split(), {}, **options) as server,
        ):
            server.wait_until(is_ready)
            restricted = {
                f"pod-security.kubernetes.io/{mode}": "restricted"
                for mode in ["enforce", "warn"]
            }
            namespace = {
                "apiVersion": "v1",
                "kind": "Namespace",
                "metadata": {"name": "photos", "labels": restricted},
            }
            kubectl("create", "--filename=-", objects=[namespace, *definitions()])
            kubectl("wait", "--for=condition=established", "crd", "--all")
            strictly = [
                "--dry-run=server",
                "--validate=strict",
                "--warnings-as-errors",
                "--filename=-",
            ]
            yield lambda objects: kubectl("create", *strictly, objects=objects)


@pytest.mark.parametrize("values", SETS)
def test_the_server_accepts_every_object(validate, values):
    objects = render(values)
    assert (
        validate(objects).count("created (server dry run)")
        == len(objects)
        > len(STAGES)
    )


def test_the_server_would_refuse_a_root_pod(validate):
    with pytest.raises(AssertionError, match="violate PodSecurity"):
        validate(render("minimal", podSecurityContext={"runAsUser": 0}))


@pytest.mark.skipif(
    not KEDA_CRDS.is_dir(),
    reason="MILL_KEDA_CRDS names no folder of KEDA's definitions",
)
def test_the_server_would_refuse_a_field_that_keda_lacks(validate):
    scaler = of_kind(render("minimal"), "ScaledObject")["extract"]
    scaler["spec"]["maxReplicas"] = 1
    with pytest.raises(AssertionError, match="unknown field"):
        validate([scaler])


def test_each_stage_scales_from_zero_on_all_its_messages():
    objects = render("minimal")
    scalers, deployments = (
        of_kind(objects, "ScaledObject"),
        of_kind(objects, "Deployment"),
    )
    [(authentication, credentials)] = of_kind(objects, "TriggerAuthentication").items()
    assert [each["parameter"] for each in credentials["spec"]["secretTargetRef"]] == [
        "host"
    ]
    assert set(scalers) == set(deployments) == STAGES
    for stage, scaler in scalers.items():
        assert (
            scaler["spec"]["scaleTargetRef"]["name"]
            == deployments[stage]["metadata"]["name"]
        )
        assert (
            scaler["spec"]["minReplicaCount"] == 0
            and "replicas" not in deployments[stage]["spec"]
        )
        # KEDA's definitions leave a trigger's fields unchecked. These are from its RabbitMQ scaler's page.
        fields = {
            "protocol": "http",
            "mode": "QueueLength",
            "value": "2",
            "excludeUnacknowledged": "false",
        }
        assert scaler["spec"]["triggers"] == [
            {
                "type": "rabbitmq",
                "authenticationRef": {"name": authentication},
                "metadata": fields | {"queueName": f"tagmill.{stage}"},
            }
        ]


def test_without_keda_replicas_are_fixed():
    objects = render("fixed")
    assert not [each for each in objects if "keda" in each["apiVersion"]]
    assert of_kind(objects, "Deployment")["extract"]["spec"]["replicas"] == 8


@pytest.mark.parametrize("values", SETS)
def test_a_worker_has_time_to_finish_its_tasks(values):
    for deployment in of_kind(render(values), "Deployment").values():
        pod = pod_of(deployment)
        env = {each["name"]: each.get("value") for each in pod["containers"][0]["env"]}
        assert pod["terminationGracePeriodSeconds"] > int(
            env["TAGMILL_TASK_DEADLINE"].removesuffix("s")
        )
        assert pod["enableServiceLinks"] is False


def test_a_job_that_changes_gets_a_new_name():
    names = [set(of_kind(render("full", image={"tag": tag}), "Job")) for tag in "112"]
    assert names[0] == names[1] and names[0].isdisjoint(names[2])


def window():
    source = (ROOT / "common/flow/src/scheduler/lanes.rs").read_text()
    return int(re.search(r"WINDOW_PER_WORKER: usize = (\d+)", source)[1])


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"store": "/data/store"}, "store"),
        ({"annotate": {"nightly": {"output": "/tmp/tags.jsonl"}}}, "output"),
        ({"annotate": {"nightly": {"words": ["cat"]}}}, "nightly"),
        (
            {
                "annotate": {
                    "x" * 40: {
                        "schedule": "@daily",
                        "images": "/a",
                        "output": "s3://b/c",
                    }
                }
            },
            "52",
        ),
        ({"settings": {"task_deadline": "1h"}}, "task_deadline"),
        ({"taskDeadlineSeconds": 1800}, "taskDeadlineSeconds"),
        ({"workers": {"extrct": {}}}, "extrct"),
        ({"workers": {"match": {"minReplicas": 9}}}, "minReplicas"),
        ({"train": {"model": ""}}, "train.model"),
        # At this target the backlog would never ask for a second worker.
        ({"keda": {"tasksPerWorker": window()}}, "tasksPerWorker"),
    ],
)
def test_values_that_would_not_work_are_refused(overrides, cause):
    with pytest.raises(AssertionError, match=cause):
        render("full", **overrides)


def test_the_chart_names_this_version():
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"][
        "version"
    ]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


def test_the_guides_values_are_valid(validate):
    guide = (ROOT / "docs/kubernetes.md").read_text()
    examples = re.findall(r"```yaml\n# values.yaml\n(.*?)```", guide, re.DOTALL)
    assert examples
    for example in examples:
        validate(render("minimal", **yaml.safe_load(example)))

"""The files in deploy/ against their schemas, and their command lines against the programs' parsers."""

import json
import re
import shlex
import tomllib
from functools import cache
from importlib.metadata import distribution

import jsonschema
import kubernetes_validate
import pytest
import yaml
from distributed.cli import dask_scheduler, dask_worker

from ssel_dask.cli.commands import commands
from tests.support import ROOT

DEPLOY = ROOT / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
POLICY, JOB = yaml.safe_load_all((DEPLOY / "kubernetes/fit.yaml").read_text())
CLUSTER = JOB["spec"]["cluster"]["spec"]
PODS = [JOB["spec"]["job"]["spec"], CLUSTER["scheduler"]["spec"], CLUSTER["worker"]["spec"]]
CONTAINERS = [container for pod in PODS for container in pod["containers"]]

PARSERS = {
    ("dask", "scheduler"): dask_scheduler.main,
    ("dask", "worker"): dask_worker.main,
    **{("ssel-dask", name): command for name, command in commands.commands.items()},
}


def shipped(package, path):
    return distribution(package).locate_file(path).read_text(encoding="utf-8")


def strict(schema):
    """Kubernetes drops an unknown key in silence. Here it is an error."""
    if isinstance(schema, list):
        return [strict(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    closed = {"additionalProperties": False} if "properties" in schema else {}
    return closed | {key: strict(part) for key, part in schema.items()}


@cache
def job_validator():
    path = "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds/daskjob.yaml"
    definition = yaml.load(shipped("dask-kubernetes", path), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    (version,) = definition["spec"]["versions"]
    schema = version["schema"]["openAPIV3Schema"]
    schema["properties"] |= {
        "apiVersion": {"enum": [f"{definition['spec']['group']}/{version['name']}"]},
        "kind": {"enum": [definition["spec"]["names"]["kind"]]},
        "metadata": {"properties": {"name": {"type": "string"}}},
    }
    return jsonschema.Draft4Validator(strict(schema))


def command_lines():
    """Those that containers run, and those that comments and the docs tell a user to type."""
    lines = [part["command"] for part in (*COMPOSE["services"].values(), *CONTAINERS)]
    for file in (*DEPLOY.rglob("*.yaml"), ROOT / "docs/clusters.md"):
        text = re.sub(r"\\\n#?", " ", file.read_text(encoding="utf-8"))
        lines += map(shlex.split, re.findall(r"(?:^|^#   |--rm fit )((?:ssel-)?dask [a-z].*)", text, re.M))
    return [line for line in lines if line[0].endswith("dask")]


@pytest.mark.parametrize("line", command_lines(), ids=lambda line: " ".join(line[:2]))
def test_command_lines_parse(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for word in line:
        if word.endswith(".pem"):
            (tmp_path / word).touch()
    assert PARSERS[line[0], line[1]].make_context(line[1], line[2:]).args == []


def test_the_job_fits_the_operators_schema():
    job_validator().validate(JOB)
    for key in ("envFrom", "replicas", "readinessProbe"):
        assert not job_validator().is_valid(json.loads(json.dumps(JOB).replace(f'"{key}"', f'"{key}x"')))


def test_the_policy_fits_the_schema_and_guards_the_jobs_pods():
    kubernetes_validate.validate(POLICY, kubernetes_validate.latest_version(), strict=True)
    own = {"dask.org/cluster-name": JOB["metadata"]["name"]}
    assert POLICY["spec"]["podSelector"] == {"matchLabels": own}
    (rule,) = POLICY["spec"]["ingress"]
    assert rule["from"]
    assert all(selector["matchLabels"] for peer in rule["from"] for selector in peer.values())
    assert CLUSTER["scheduler"]["service"]["selector"] == own | {"dask.org/component": "scheduler"}


def test_the_compose_file_fits_its_schema():
    schema = shipped("check-jsonschema", "check_jsonschema/builtin_schemas/vendor/compose-spec.json")
    jsonschema.validate(COMPOSE, json.loads(schema))


def test_no_port_is_open_to_the_world():
    ports = [port for service in COMPOSE["services"].values() for port in service.get("ports", [])]
    assert all(port.startswith("127.0.0.1:") and "8786" not in port for port in ports)
    assert CLUSTER["scheduler"]["service"]["type"] == "ClusterIP"
    values = yaml.safe_load((DEPLOY / "gateway/values.yaml").read_text())
    assert values["traefik"]["service"]["type"] == "ClusterIP"


def test_there_is_no_default_password():
    for service in COMPOSE["services"].values():
        if environment := service.get("environment"):
            assert re.fullmatch(r"\$\{\w+:\?.*\}", environment["AWS_SECRET_ACCESS_KEY"])
    assert not [given for part in CONTAINERS for given in part.get("env", []) if "AWS" in given["name"]]


def test_the_image_installs_an_extra_that_exists_and_is_not_root():
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert re.findall(r'pip install .*"/src\[([\w,]+)\]"', dockerfile) == ["chem,cloud"]
    assert "cloud" in project["optional-dependencies"]
    assert int(re.findall(r"^USER (\d+)$", dockerfile, re.M)[-1]) > 0
    assert all(container["securityContext"]["runAsNonRoot"] for container in CONTAINERS)

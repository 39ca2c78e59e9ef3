"""What can be checked of the container files with no Docker and no Kubernetes."""

import json
import re
import tomllib
from importlib.metadata import version

import yaml

from benchmarks.testbed import ROOT
from ridgeid_service.settings import Settings
from ridgeid_workers import launch

COMPOSE = (ROOT / "docker-compose.yml").read_text()
CONTAINERS = yaml.safe_load(COMPOSE)["services"]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
KUSTOMIZATION = yaml.safe_load((ROOT / "deploy/kustomization.yaml").read_text())
MANIFESTS = {
    document["kind"]: document
    for name in KUSTOMIZATION["resources"]
    for document in yaml.safe_load_all((ROOT / "deploy" / name).read_text())
}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def test_compose_publishes_only_the_api_and_only_on_loopback():
    published = {name: container["ports"] for name, container in CONTAINERS.items() if "ports" in container}
    assert published == {"service": ["127.0.0.1:8000:8000"]}


def test_compose_has_no_default_for_any_secret():
    values = re.findall(r"^ +\w*(?:TOKEN|PASSWORD): (.*)", COMPOSE, re.MULTILINE)
    assert len(values) == 4
    assert all(re.fullmatch(r"\$\{\w+:\?.*\}", value) for value in values)


def test_every_image_is_built_from_the_whole_wheel_and_runs_as_a_user():
    stages = dict(re.findall(r"^FROM \S+ AS (\w+)\n(.*?)(?=^FROM|\Z)", DOCKERFILE, re.MULTILINE | re.DOTALL))
    for target in {container["build"]["target"] for container in CONTAINERS.values() if "build" in container}:
        assert stages[target].strip().endswith("USER 10001")
    copied = {source for line in re.findall(r"^COPY (.*) \S+$", DOCKERFILE, re.MULTILINE) for source in line.split()}
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert copied == {"pyproject.toml", PROJECT["project"]["readme"], *(path.split("/")[0] for path in packages)}
    assert {f"!{source}" for source in copied} < set((ROOT / ".dockerignore").read_text().split())
    extras = re.search(r'"/src\[(.*)\]"', DOCKERFILE)[1].split(",")
    assert set(extras) <= set(PROJECT["project"]["optional-dependencies"])
    assert json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[1])[:2] == ["ridgeid", "serve"]


def test_the_image_tunes_ray_as_our_own_commands_do():
    assert (launch.PROMPT | launch.THRIFTY).items() <= dict(re.findall(r"(\w+)=(\S+)", DOCKERFILE)).items()


def test_every_variable_that_they_set_is_a_setting():
    text = COMPOSE + (ROOT / "deploy/service.yaml").read_text()
    assert {name.lower() for name in re.findall(r"RIDGEID_(\w+)", text)} <= set(Settings.model_fields)


def test_the_kubernetes_objects_fit_together():
    cluster, pod = MANIFESTS["RayCluster"], MANIFESTS["Deployment"]["spec"]["template"]
    name, (container,) = cluster["metadata"]["name"], pod["spec"]["containers"]
    assert f"--ray-address={name}-head-svc:6379" in container["command"]
    assert cluster["spec"]["authOptions"] == {"mode": "token"}
    assert container["env"][0]["valueFrom"]["secretKeyRef"] == {"name": name, "key": "auth_token"}
    assert MANIFESTS["Service"]["spec"]["selector"].items() <= pod["metadata"]["labels"].items()

    groups = [cluster["spec"]["headGroupSpec"], *cluster["spec"]["workerGroupSpecs"]]
    guarded = MANIFESTS["NetworkPolicy"]["spec"]["podSelector"]["matchLabels"]
    images = {image["name"]: image["newTag"] for image in KUSTOMIZATION["images"]}
    for template in [pod, *(group["template"] for group in groups)]:
        assert guarded.items() <= template["metadata"]["labels"].items()
        assert images[template["spec"]["containers"][0]["image"]].startswith(version("ridgeid"))

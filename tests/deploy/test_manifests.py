"""Compose, Kubernetes and the Dockerfile, as far as they can be checked with no engine or cluster."""

import json
import os
import re
import subprocess
import tomllib
from contextlib import ExitStack

import kubernetes_validate
import pytest
import typer.main
import yaml

from fraudscore.cli.main import build_app
from fraudscore.model.secret import FILE_VARIABLE, VARIABLE
from tests.faults.process import ROOT, Worker, wait_for
from tests.kafka import clients

DEPLOY = ROOT / "deploy"


@pytest.fixture(scope="module")
def services(output_of):
    text = output_of(
        "docker-compose", "-f", DEPLOY / "compose.yaml", "--profile=*", "config", "--format=json"
    )
    return json.loads(text.replace("$$", "$"))["services"]


@pytest.fixture(scope="module")
def objects(output_of):
    return list(yaml.safe_load_all(output_of("kustomize", "build", DEPLOY / "kubernetes")))


@pytest.fixture(scope="module")
def kinds(objects):
    return {each["kind"]: each for each in objects}


@pytest.fixture(scope="module")
def pods(objects):
    specs = [each["spec"] for each in objects if each["kind"] in ("Deployment", "CronJob")]
    pods = [spec.get("jobTemplate", {"spec": spec})["spec"]["template"]["spec"] for spec in specs]
    return {pod["containers"][0]["name"]: pod for pod in pods}


def parsed(arguments, environment, monkeypatch):
    """The options as the real command line reads them. Every variable must be one that it knows."""
    command = typer.main.get_command(build_app()).commands[arguments[0]]
    assert set(environment) <= {parameter.envvar for parameter in command.params}
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    return command.make_context(arguments[0], arguments[1:]).params


def test_kubernetes_objects_follow_their_schemas(objects):
    built_in = [each for each in objects if each["kind"] != "ScaledObject"]
    assert len(built_in) == 6
    for each in built_in:
        kubernetes_validate.validate(each, kubernetes_validate.latest_version(), strict=True)


def test_probes_and_the_scaler_agree_with_the_workers_options(kinds, pods, monkeypatch):
    [container] = pods["worker"]["containers"]
    options = parsed(container["args"], kinds["ConfigMap"]["data"], monkeypatch)
    assert (options["metrics_host"], options["metrics_port"]) == (
        "0.0.0.0",
        container["ports"][0]["containerPort"],
    )
    watched = kinds["ScaledObject"]["spec"]["triggers"][0]["metadata"]
    assert [watched[name] for name in ("bootstrapServers", "topic", "consumerGroup")] == [
        options[name] for name in ("broker", "input", "group")
    ]


def test_the_job_writes_the_registry_that_workers_read(kinds, pods, monkeypatch):
    def claim(pod, path):
        [name] = [m["name"] for m in pod["containers"][0]["volumeMounts"] if m["mountPath"] == str(path)]
        return next(volume["persistentVolumeClaim"] for volume in pod["volumes"] if volume["name"] == name)

    job = parsed(pods["retrain"]["containers"][0]["args"], {}, monkeypatch)
    worker = parsed(pods["worker"]["containers"][0]["args"], kinds["ConfigMap"]["data"], monkeypatch)
    assert claim(pods["retrain"], job["registry"]) == claim(pods["worker"], worker["model"])
    refresh = parsed(pods["refresh"]["containers"][0]["args"], {}, monkeypatch)
    assert claim(pods["refresh"], refresh["registry"]) == claim(pods["worker"], worker["model"])


def test_the_job_and_the_workers_are_given_one_secret(pods, services):
    def secret(pod):
        [container] = pod["containers"]
        [path] = [each["value"] for each in container["env"] if each["name"] == FILE_VARIABLE]
        [name] = [m["name"] for m in container["volumeMounts"] if m["mountPath"] == os.path.dirname(path)]
        return path, next(volume["secret"] for volume in pod["volumes"] if volume["name"] == name)

    assert secret(pods["retrain"]) == secret(pods["refresh"]) == secret(pods["worker"])
    for service in services["retrain"], services["worker"]:
        volumes = {volume["target"]: volume["source"] for volume in service["volumes"]}
        assert volumes[service["environment"]["XDG_CONFIG_HOME"]] == "secret"
        assert service["environment"][VARIABLE] == os.environ[VARIABLE]


@pytest.mark.parametrize(("status", "reported"), [(0, 0), (4, 0), (1, 1), (2, 2), (137, 137)])
def test_a_rejected_candidate_is_no_failure_of_the_job(pods, services, tmp_path, status, reported):
    stand_in = tmp_path / "fraudscore"
    stand_in.write_text('#!/bin/sh\nexit "$2"\n')
    stand_in.chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.defpath}"}
    for wrapper in pods["retrain"]["containers"][0]["command"], services["retrain"]["entrypoint"]:
        assert subprocess.call([*wrapper, "retrain", str(status)], env=environment) == reported


def test_the_image_holds_every_package_and_is_not_root(pods):
    dockerfile, allowed = (
        (DEPLOY / "Dockerfile").read_text(),
        (DEPLOY / "Dockerfile.dockerignore").read_text(),
    )
    copied = {
        name for line in re.findall(r"^COPY (?!--)(.*) \S+$", dockerfile, re.M) for name in line.split()
    }
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"][
        "package-dir"
    ].values()
    assert set(folders) <= copied == set(re.findall(r"^!(.*)", allowed, re.M))
    user = int(re.findall(r"^USER (\d+)", dockerfile, re.M)[-1])
    assert user > 0 and {pod["securityContext"]["runAsUser"] for pod in pods.values()} == {user}


def test_the_compose_files_commands_work_in_turn(services, fraudscore, broker, tmp_path, monkeypatch):
    """Outside containers: its volumes become folders, and its broker, topics and ports are the test's."""
    prefix = clients.unique()

    def command(name):
        words = [re.sub("/(data|registry)", rf"{tmp_path}/\1", word) for word in services[name]["command"]]
        return [word.replace("--topic=", f"--topic={prefix}-") for word in words]

    for name, value in services["worker"]["environment"].items():
        monkeypatch.setenv(name, broker if name == "FRAUDSCORE_BROKER" else f"{prefix}-{value}")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv(VARIABLE)
    with ExitStack() as stack:
        stack.callback(clients.delete_topics, broker, prefix)
        fraudscore(*command("simulate"), "--rows=20000")
        fraudscore(*command("retrain"))
        fraudscore(*command("send"))
        local = ["--metrics-host=127.0.0.1", "--metrics-port=0"]
        worker = Worker(["fraudscore.cli", *command("worker"), *local], tmp_path / "worker.log")
        stack.callback(worker.kill)
        wait_for(lambda: worker.metric("fraudscore_events_total") == 20_000, "every event")
        assert worker.metric("fraudscore_events_total", outcome="dead_letter") == 0
        assert worker.metric("fraudscore_amount_unit_suspect") == 0

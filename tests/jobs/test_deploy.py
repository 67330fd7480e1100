"""What deploy/ would start is started here as plain processes, with loopback in place of a container's network."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import httpx2 as httpx
import psycopg
import pytest
import yaml
from support.console import TOKEN
from support.model import KEY, Gate, write
from support.processes import Command, free_port, is_listening, program, until
from support.records import Records
from support.user import subtask

from tierwork.config.schema import QUEUES, TIERS

pytestmark = pytest.mark.slow

DEPLOY = Path(__file__).parents[2] / "deploy"
LOGIN = ("operator", "flower-password")
TOKENS = json.dumps({"support": TOKEN})
LONGEST_TURN_SECONDS = 40 * 60


def compose_config(env_file):
    command = [program("docker-compose"), "-f", DEPLOY / "compose.yaml", "--env-file", env_file, "config"]
    return subprocess.run(command, env={"PATH": os.environ["PATH"]}, text=True, capture_output=True)


def compose_services(folder, more_lines=""):
    values = {"ANTHROPIC_API_KEY": KEY, "FLOWER_BASIC_AUTH": ":".join(LOGIN)}
    names = [line[:-1] for line in (DEPLOY / ".env.example").read_text().splitlines() if line.endswith("=")]
    env_file = folder / ".env"
    env_file.write_text("".join(f"{name}={values.get(name, os.urandom(8).hex())}\n" for name in names) + more_lines)
    config = compose_config(env_file)
    assert (config.returncode, config.stderr) == (0, "")
    return yaml.safe_load(config.stdout)["services"]


def kustomize(folder):
    """The manifests by kind, then by name."""
    built = subprocess.run([program("kubectl"), "kustomize", folder], text=True, capture_output=True)
    assert (built.returncode, built.stderr) == (0, "")
    found = {}
    for manifest in yaml.safe_load_all(built.stdout):
        found.setdefault(manifest["kind"], {})[manifest["metadata"]["name"]] = manifest
    return found


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    return compose_services(tmp_path_factory.mktemp("compose"), f"TIERWORK_SERVE__TOKENS='{TOKENS}'\n")


@pytest.fixture(scope="module")
def manifests():
    return kustomize(DEPLOY / "kubernetes")


class Host:
    """Gives each container its own state and no variable but those of its file, and the model's address."""

    def __init__(self, user, **ports):
        self.user, self.containers = user, {}
        self.ports = {"8420": free_port(), "5555": free_port(), "9464": free_port(), "6379": free_port(), **ports}

    def local(self, words):
        return [str(self.ports.get(word, word)).replace("0.0.0.0", "127.0.0.1") for word in words]

    def start(self, name, arguments, variables):
        secrets = ("ANTHROPIC_API_KEY", "TIERWORK_DATABASE_URL", "TIERWORK_BROKER_URL")
        model = {name: value for name, value in self.user.env.items() if name not in secrets}
        environment = model | {"TIERWORK_HOME": str(self.user.folder / name), **variables}
        logs = self.user.folder / f"{name}-{len(self.user.commands)}"
        self.user.commands.append(Command(self.local(arguments), self.user.folder, environment, logs))
        return self.user.commands[-1]

    def up(self, name, arguments, variables):
        self.containers[name] = self.start(name, arguments, variables)

    def probe(self, command, variables):
        assert command[0] == "tierwork"
        return self.start("probe", command[1:], variables).wait().code

    def get(self, port, path, **options):
        until(lambda: is_listening(self.ports[str(port)]))
        return httpx.get(f"http://127.0.0.1:{self.ports[str(port)]}{path}", trust_env=False, **options)

    def state_in_console(self, port, job):
        return self.get(port, f"/api/jobs/{job}", headers={"Authorization": f"Bearer {TOKEN}"}).json()["state"]

    def down(self):
        """The exit codes that SIGTERM brings."""
        for container in self.containers.values():
            container.signal(signal.SIGTERM)
        return {container.wait().code for container in self.containers.values()}


def test_compose_names_a_secret_that_was_left_empty():
    config = compose_config(DEPLOY / ".env.example")

    assert config.returncode
    assert "set it in deploy/.env" in config.stderr


def test_compose_can_scale_each_queue_and_opens_no_port_to_other_machines(services):
    assert not [key for queue in QUEUES for key in ("ports", "container_name") if key in services[queue]]
    assert {volume["target"] for queue in QUEUES for volume in services[queue]["volumes"]} == {
        "/var/lib/tierwork/cache/tools"
    }
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_only_the_forge_worker_gets_the_credentials_of_repositories(tmp_path, manifests):
    (example,) = re.findall(r"^# (TIERWORK_REPOSITORIES=.*)", (DEPLOY / ".env.example").read_text(), re.MULTILINE)
    services = compose_services(tmp_path, example)

    assert [name for name, service in services.items() if "its token" in json.dumps(service)] == ["forge"]
    assert "ANTHROPIC_API_KEY" not in services["forge"]["environment"]
    pods = manifests["Deployment"]
    assert [name for name in pods if "TIERWORK_REPOSITORIES" in json.dumps(pods[name])] == ["worker-forge"]


def test_the_services_of_compose_finish_a_job(services, user, model, postgres, request):
    host, database = Host(user, **{"5432": postgres.port}), postgres.new_database()

    def variables(name):
        given = json.dumps(services[name]["environment"]).replace("@redis:6379", f"@127.0.0.1:{host.ports['6379']}")
        return json.loads(given.replace("@postgres:5432/tierwork", database[database.index("@") :]))

    def is_healthy(name):
        command = host.local(services[name]["healthcheck"]["test"][1:])
        return not subprocess.run(command, env=user.env | variables(name), capture_output=True).returncode

    server, *options = host.local(services["redis"]["command"])
    assert not is_healthy("redis")
    redis = subprocess.Popen([program(server), *options, "--bind", "127.0.0.1"], cwd=user.folder)
    request.addfinalizer(lambda: (redis.kill(), redis.wait()))
    until(lambda: is_healthy("redis") and is_healthy("postgres"))
    assert host.probe(services["low"]["healthcheck"]["test"][1:], variables("low")) == 1
    for name in (name for name, service in services.items() if "build" in service):
        host.up(name, services[name]["command"], variables(name))
    host.up("low-2", services["low"]["command"], variables("low"))
    model.plan(*(subtask(tier, tier=tier) for tier in TIERS))
    model.script("*", lambda call: write(f"{call.tier}.txt"))
    user.env |= variables("low")
    del user.env["ANTHROPIC_API_KEY"]

    job = user("wait", user("submit", "Add a page for each tier", "--yes").id)

    assert set(user.delivered(job)) == {"README.md", "low.txt", "medium.txt", "high.txt"}
    until(lambda: Counter(one["queues"][0] for one in user("status")["workers"]) == Counter([*QUEUES, "forge", "low"]))
    assert host.probe(services["low"]["healthcheck"]["test"][1:], variables("low")) == 0
    flower, metrics = (services[name]["ports"][0]["target"] for name in ("flower", "metrics"))
    assert [host.get(flower, "/", auth=login).status_code for login in (None, LOGIN)] == [401, 200]
    assert "tierwork_work{" in host.get(metrics, "/metrics").text
    assert host.state_in_console(services["console"]["ports"][0]["target"], job.id) == "succeeded"
    assert host.down() == {0}


def test_each_queue_scales_by_its_slots_and_can_finish_its_longest_turn(manifests):
    for queue in QUEUES:
        scaling = manifests["ScaledObject"][f"worker-{queue}"]["spec"]
        pod = manifests["Deployment"][scaling["scaleTargetRef"]["name"]]["spec"]["template"]["spec"]
        slots = scaling["triggers"][0]["metadata"]["targetQueryValue"]
        assert pod["containers"][0]["args"] == ["worker", "--queue", queue, "--concurrency", slots, "--json"]
        assert pod["terminationGracePeriodSeconds"] > LONGEST_TURN_SECONDS
    assert manifests["ScaledObject"]["worker-review"]["spec"]["minReplicaCount"] >= 1


def test_each_pod_has_one_deployment_no_privileges_and_a_network_policy(manifests):
    specs = [deployment["spec"] for deployment in manifests["Deployment"].values()]
    closed = manifests["NetworkPolicy"]["all"]["spec"]["podSelector"]

    for pod in (spec["template"] for spec in specs):
        labels = pod["metadata"]["labels"].items()
        assert sum(spec["selector"]["matchLabels"].items() <= labels for spec in specs) == 1
        assert closed["matchLabels"].items() <= labels
        assert (pod["spec"]["securityContext"]["runAsNonRoot"], pod["spec"]["enableServiceLinks"]) == (True, False)
    assert "Secret" not in manifests


def test_the_pods_finish_a_job_on_tiers_that_kedas_queries_wake(manifests, user, model, postgres):
    user.use_fleet(postgres.new_database())
    logins = {"FLOWER_BASIC_AUTH": ":".join(LOGIN), "TIERWORK_SERVE__TOKENS": TOKENS, "TIERWORK_REPOSITORIES": ""}
    host, secrets = Host(user), {"tierwork": user.env | logins}
    pods = {name: one["spec"]["template"]["spec"]["containers"][0] for name, one in manifests["Deployment"].items()}
    scalers = {name: one["spec"] for name, one in manifests["ScaledObject"].items()}

    def secret(reference):
        return secrets[reference["name"]][reference["key"]]

    def variables(name):
        return {one["name"]: secret(one["valueFrom"]["secretKeyRef"]) for one in pods[name]["env"]}

    def work(name):
        (trigger,) = scalers[name]["triggers"]
        (url,) = manifests["TriggerAuthentication"][trigger["authenticationRef"]["name"]]["spec"]["secretTargetRef"]
        with psycopg.connect(secret(url)) as connection:
            return connection.execute(trigger["metadata"]["query"]).fetchone()[0]

    for name in (name for name in pods if name not in scalers or scalers[name]["minReplicaCount"]):
        host.up(name, pods[name]["args"], variables(name))
    model.script("a", gate := Gate(write("a.txt")))
    id = user.submit(subtask("a", tier="low"), subtask("b", tier="medium"), subtask("c", tier="high", deps=["a"]))

    until(lambda: [work(f"worker-{tier}") for tier in TIERS] == [1, 1, 0])
    for name in (f"worker-{tier}" for tier in TIERS):
        until(lambda name=name: work(name))
        host.up(name, pods[name]["args"], variables(name))
        if name == "worker-low":
            gate.reached()
            assert work(name) == 1, "running work must keep its pod"
            gate.open()

    assert "a.txt" in user.delivered(user("wait", id))
    assert {work(name) for name in scalers} == {0}
    for command in {tuple(pods["worker-low"][probe]["exec"]["command"]) for probe in ("startupProbe", "livenessProbe")}:
        assert host.probe(command, variables("worker-low")) == 0
    assert host.get(**pods["flower"]["livenessProbe"]["httpGet"]).status_code == 200
    assert "tierwork_work{" in host.get(pods["metrics"]["readinessProbe"]["tcpSocket"]["port"], "/metrics").text
    assert host.state_in_console(pods["console"]["readinessProbe"]["tcpSocket"]["port"], id) == "succeeded"
    assert host.down() == {0}


def with_daily_budget(file, usd):
    """The file's example of a daily budget, switched on."""
    (name,) = re.findall(r"^# (TIERWORK_DAILY_BUDGET_USD)=", file.read_text(), re.MULTILINE)
    return f"{name}={usd}\n"


def compose_variables(folder, usd):
    services = compose_services(folder, with_daily_budget(DEPLOY / ".env.example", usd))
    return services["low"]["environment"], services["metrics"]["environment"]


def kubernetes_variables(folder, usd):
    settings = shutil.copytree(DEPLOY / "kubernetes", folder / "kubernetes") / "settings.env"
    settings.write_text(with_daily_budget(settings, usd))
    manifests = kustomize(settings.parent)

    def variables(name):
        (container,) = manifests["Deployment"][name]["spec"]["template"]["spec"]["containers"]
        maps = (manifests["ConfigMap"][source["configMapRef"]["name"]] for source in container.get("envFrom", []))
        return {name: value for one in maps for name, value in one["data"].items()}

    return variables("worker-low"), variables("metrics")


@pytest.mark.parametrize("deployed", [compose_variables, kubernetes_variables])
def test_the_daily_budget_alert_fires_on_the_budget_that_the_workers_have(deployed, user, monkeypatch):
    worker, exporter = deployed(user.folder, 0.12)
    database = f"sqlite:///{user.folder}/fleet.db"
    records = Records(database, monkeypatch)
    records.now = time.time()
    records.submit("A")
    (group,) = yaml.safe_load((DEPLOY / "alerts.yaml").read_text())["groups"]
    (rule,) = (rule for rule in group["rules"] if rule["alert"] == "TierworkDailyBudgetIsShort")
    spent, share, budget = re.fullmatch(r"max\((\w+)\) > ([\d.]+) \* max\((\w+)\)", rule["expr"]).groups()
    user.env |= exporter | {"TIERWORK_DATABASE_URL": database}

    records.reserve(records.claim("A"))  # ten cents
    metrics = {sample["name"]: sample["value"] for sample in user("metrics")["metrics"]}

    assert metrics[budget] == float(worker["TIERWORK_DAILY_BUDGET_USD"])
    assert metrics[spent] > float(share) * metrics[budget]
    records.store.engine.dispose()

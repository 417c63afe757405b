"""Downloads through the real huggingface_hub client, from a server on loopback that has the Hub's file names."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pmt_ray.rollout.evaluation import evaluate
from tests.conftest import agent_for, pmt

pytestmark = pytest.mark.slow


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        repository, _, name = self.path.removeprefix("/").partition("/resolve/main/")
        content = self.server.repositories.get(repository, {}).get(name)
        self.send_response(200 if content else 404)
        if repository in self.server.repositories:
            self.send_header("X-Repo-Commit", "1" * 40)
        if content:
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
        else:
            self.send_header(
                "X-Error-Code", "EntryNotFound" if repository in self.server.repositories else "RepoNotFound"
            )
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()
        return content or b""

    def do_GET(self):
        if "/resolve/" in self.path:
            self.server.downloads.append(self.path.rpartition("/")[2])
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(zoo_dir):
    def repository(algorithm, env_id):
        folder = zoo_dir / algorithm / f"{env_id}_1"
        files = {f"{algorithm}-{env_id}.zip": folder / f"{env_id}.zip", "config.yml": folder / env_id / "config.yml"}
        files["vec_normalize.pkl"] = folder / env_id / "vecnormalize.pkl"
        return {name: path.read_bytes() for name, path in files.items() if path.exists()} | {"env_kwargs.yml": b"{}\n"}

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.downloads = []
        server.repositories = {
            f"sb3/{a}-{env}": repository(a, env) for a, env in [("trpo", "Hopper-v3"), ("dqn", "CartPole-v1")]
        }
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def check(hub, tmp_path):
    environment = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_OFFLINE": "0", "PMT_ZOO_DIR": ""}
    environment |= {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path / "hub"), "NO_PROXY": "127.0.0.1"}
    return lambda *arguments: pmt("policy", "check", *arguments, "--episodes", 2, "--json", **environment)


def test_an_agent_is_downloaded_once_and_then_needs_no_hub(hub, check, zoo_dir):
    expected = evaluate(agent_for("zoo:trpo", "Hopper", zoo_dir), 2).mean_return
    assert json.loads(check("zoo:trpo", "Hopper").stdout)["mean_return"] == expected
    assert sorted(hub.downloads) == ["config.yml", "env_kwargs.yml", "trpo-Hopper-v3.zip", "vec_normalize.pkl"]

    hub.shutdown()
    hub.server_close()
    assert json.loads(check("zoo:trpo", "Hopper").stdout)["mean_return"] == expected
    unreachable = check("zoo:dqn", "CartPole")
    assert unreachable.returncode == 2
    assert "sb3/dqn-CartPole-v1 is not in the cache" in unreachable.stderr
    assert "Set PMT_ZOO_DIR" in unreachable.stderr


def test_statistics_are_needed_only_where_the_config_says_so(hub, check):
    assert json.loads(check("zoo:dqn", "CartPole").stdout)["mean_return"] == 500
    del hub.repositories["sb3/trpo-Hopper-v3"]["vec_normalize.pkl"]
    assert "trained with normalize: true" in check("zoo:trpo", "Hopper").stderr


def test_a_missing_repository_is_named(check):
    result = check("zoo:sac", "Pong")
    assert result.returncode == 2
    assert "has no sb3/sac-PongNoFrameskip-v4" in result.stderr

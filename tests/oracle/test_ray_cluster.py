"""The Ray example on two local nodes, against one process. Run it by hand:

pip install -r tests/requirements.txt . 'ray[data]'
pytest -s tests/oracle/test_ray_cluster.py

SAKER_ORACLE_MODEL names the folder of a model to use in place of a tiny random one.
"""

import importlib
import json
import os

import pandas
import pytest
import saker
from support import ROOT
from tables import SCHEMA, Decide

TEXTS = ["I was charged twice.", 'It says "no",\nand stops.', "12", "Where is my card?", "Thanks!"]
ROWS = 120


@pytest.fixture
def ray(tmp_path, monkeypatch):
    """Two nodes on the loopback interface. Ray reads these settings when it is imported."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # every address is 127.0.0.1
    monkeypatch.setenv("SAKER_CACHE", str(tmp_path / "cache"))
    # Without this file, Ray asks the clouds' metadata services where it is, statistics or none.
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    module = importlib.import_module("ray")
    cluster = importlib.import_module("ray.cluster_utils").Cluster()
    try:
        for _ in range(2):  # each has room for one actor, and for reading or writing
            cluster.add_node(num_cpus=3, node_ip_address="127.0.0.1", include_dashboard=False)
        module.init(address=cluster.address, _node_ip_address="127.0.0.1")
        yield module
    finally:
        module.shutdown()
        cluster.shutdown()


def test_two_nodes_give_the_results_of_one_process(ray, tmp_path, monkeypatch):
    model = os.environ.get("SAKER_ORACLE_MODEL") or str(Decide(tmp_path).model)
    texts = [f"{TEXTS[i % len(TEXTS)]}{i}" for i in range(ROWS - 1)] + ["too long " * 9000]
    table = pandas.DataFrame({"id": range(ROWS), "body": texts})
    table.to_csv(tmp_path / "in.csv", index=False)
    (tmp_path / "schema.json").write_text(json.dumps(SCHEMA))

    monkeypatch.syspath_prepend(ROOT / "examples" / "cluster")
    example = importlib.import_module("decide_on_ray")
    ray.cloudpickle.register_pickle_by_value(example)  # as it is when it runs as a script

    class SigningWorker(example.Worker):
        def __call__(self, batch):
            return super().__call__(batch).assign(node=ray.get_runtime_context().get_node_id())

    monkeypatch.setattr(example, "Worker", SigningWorker)
    ray.data.DataContext.get_current().wait_for_min_actors_s = 600
    files = {"schema": "schema.json", "input": "in.csv", "out": "out"}
    flags = [f"--{flag}={tmp_path / name}" for flag, name in files.items()]
    example.main([*flags, f"--model={model}", "--column=body", "--threads=2", "--batch-rows=8"])

    lines = [line for part in (tmp_path / "out").iterdir() for line in part.open()]
    found = sorted(map(json.loads, lines), key=lambda row: row["id"])
    nodes = [row.pop("node") for row in found]
    print(f"\nrows on each node: {[nodes.count(node) for node in set(nodes)]}")
    assert len(set(nodes)) == 2
    alone = saker.load(model, threads=1).decider(SCHEMA).decide_frame(table, "body")
    assert found == json.loads(alone.to_json(orient="records"))
    assert [row["id"] for row in found if row["error"]] == [ROWS - 1]

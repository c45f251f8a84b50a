"""A real model's decisions against brute force in transformers. Needs torch; run it by hand:

PYTHONPATH=tools pytest -s tests/oracle/test_real_decisions.py

SAKER_ORACLE_MODEL names another model than the small one.
"""

import os
from pathlib import Path

from decisions import CASES, decide, largest_error
from huggingface_hub import snapshot_download
from record_decisions import Oracle
from support import SMALL_MODEL


def test_colliding_choices(tmp_path, monkeypatch):
    monkeypatch.setenv("SAKER_CACHE", str(tmp_path))
    name = os.environ.get("SAKER_ORACLE_MODEL", SMALL_MODEL)
    folder = Path(
        snapshot_download(
            name, allow_patterns=["*config.json", "tokenizer.json", "model*.safetensors*"]
        )
    )
    case = CASES["real"]
    result = decide(folder, case, "--exact", "--valid-mass")
    error = largest_error(result, Oracle(folder).decide(case.schema, case.text))
    print(f"\n{name}: largest error {error:.1e}")
    assert error < 1e-3

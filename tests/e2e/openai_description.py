"""Validating replies against OpenAI's published description of its API."""

import json
import os
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator


def _allow_null(node):
    """The description uses `nullable`, of OpenAPI 3.0, which JSON Schema does not know."""
    if node.get("nullable") is not True:
        return node
    return {"anyOf": [{key: node[key] for key in node if key != "nullable"}, {"type": "null"}]}


@cache
def _components():
    text = (Path(os.environ["SAKER_DATA"]) / "openai-openapi.json").read_text()
    return json.loads(text, object_hook=_allow_null)["components"]


@cache
def _validator(name):
    root = {"$ref": f"#/components/schemas/{name}", "components": _components()}
    return Draft202012Validator(root)


def validate(name, instance):
    """Checks `instance` against the schema of that name. Tests that call this need `data`."""
    _validator(name).validate(instance)

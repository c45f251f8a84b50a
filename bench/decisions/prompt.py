"""The question that a decision puts to the model, for those that answer it in another way."""

import json
from typing import Any

Schema = dict[str, Any]  # in Saker's own form


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def is_boolean(field: dict[str, Any]) -> bool:
    return field.get("type") == "boolean"


def describe(name: str, field: dict[str, Any]) -> str:
    if is_boolean(field):
        values = "true or false"
    else:
        choices = field["choices"]
        notes = choices if isinstance(choices, dict) else dict.fromkeys(choices)
        values = "one of " + ", ".join(
            quoted(choice) + (f" ({note})" if note else "") for choice, note in notes.items()
        )
    description = field["description"] + " " if field.get("description") else ""
    return f"\n- {quoted(name)}: {description}({values})"


def messages(schema: Schema, text: str) -> list[dict[str, str]]:
    fields = "".join(describe(name, field) for name, field in schema.items())
    task = "Classify the text below. Reply with one JSON object that has these fields:"
    return [{"role": "user", "content": f"{task}{fields}\n\nText:\n{text}"}]


def json_schema(schema: Schema) -> dict[str, Any]:
    properties = {
        name: {"type": "boolean"} if is_boolean(field) else {"enum": list(field["choices"])}
        for name, field in schema.items()
    }
    return {
        "type": "object",
        "properties": properties,
        "required": list(schema),
        "additionalProperties": False,
    }

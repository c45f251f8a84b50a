"""Asking a server for decisions."""

DECISIONS, NAIVE, STREAM = "/v1/decisions", "/api/run-naive", "/api/stream-naive"
COMPARE, SYSTEM_ONE = "/api/compare", "/v1/systemone"

TEAMS = ["billing", "billing_disputes", "technical"]
SCHEMA = {
    "urgent": {"type": "boolean", "description": "Needs an answer today"},
    "team": {"type": "enum", "description": "Who handles it", "choices": TEAMS},
}
TICKET = {"context": "I was charged twice.", "schema": SCHEMA}


def decide(server, path=DECISIONS, **fields):
    response = server.post(path, TICKET | fields)
    assert response.status == 200, response.text
    return response.json


def answers(server, path=DECISIONS, **fields):
    return decide(server, path, **fields)["field_telemetry"]


def numbered(number):
    """A schema that differs from that of any other number."""
    return SCHEMA | {f"field_{number}": {"type": "boolean"}}

"""Tools in the shapes that coding agents, MCP servers, Zod and Pydantic give them, with calls."""

from typing import Annotated, Literal

import pydantic

STRING, BOOLEAN, NUMBER = ({"type": name} for name in ("string", "boolean", "number"))
SAFE_INTEGER = {"type": "integer", "minimum": -(2**53) + 1, "maximum": 2**53 - 1}
CODE = 'if a < b:\n\tprint("歪\\n")  # <b>]]\n'


def zod(properties, *required):
    closed = {"additionalProperties": False, "$schema": "http://json-schema.org/draft-07/schema#"}
    return {"type": "object", "properties": properties, "required": list(required)} | closed


def array(items, **more):
    return {"type": "array", "items": items, **more}


class Filter(pydantic.BaseModel):
    field: str
    value: str | int | None = None
    negate: bool = False
    any_of: "list[Filter]" = []


class Query(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="allow")
    table: Annotated[str, pydantic.Field(min_length=1, max_length=63)]
    where: Filter | None = None
    order: Literal["asc", "desc"] | None = None
    limit: pydantic.PositiveInt | str = "all"
    tags: set[str] = set()
    note: str | None = None


GREP_FLAGS = dict.fromkeys(["-A", "-B", "-C", "head_limit", "offset"], SAFE_INTEGER)
GREP_FLAGS |= dict.fromkeys(["-n", "-i", "multiline"], BOOLEAN)
EDIT = zod({"old": STRING, "new": STRING, "all": BOOLEAN, "why": STRING}, "old", "new")
ISSUE = ["owner", "repo", "title", "body", "head", "base", "label"]

# For each tool: its schema, and the arguments of some calls, in an order that a model might choose.
REAL_TOOLS = {
    "Grep": (
        zod({"pattern": STRING, "path": STRING, "glob": STRING} | GREP_FLAGS, "pattern"),
        [{"multiline": True, "-A": 2, "pattern": "^\\s*1$", "-n": False, "path": "2024"}],
    ),
    "MultiEdit": (
        zod({"path": STRING | {"minLength": 1}, "edits": array(EDIT, minItems=1)}, "path", "edits"),
        [
            {
                "edits": [{"why": "</parameter></param></arg_value>", "new": CODE, "old": ""}],
                "path": "1",
            }
        ],
    ),
    "mcp__forge__open-request": (
        zod(dict.fromkeys(ISSUE, STRING), *ISSUE),
        [dict.fromkeys(reversed(ISSUE), CODE)],
    ),
    "fetch": (
        zod({"url": STRING | {"format": "uri"}, "headers": {"type": "object", "properties": {}}}),
        [
            {"headers": {"Accept": "*/*"}, "url": "postgres://ann:pw@my_db.example:65432/a?b=c"},
            {"url": "http://[::1]:8080/"},
        ],
    ),
    "query": (
        Query.model_json_schema(),
        [
            {"note": "12", "order": None, "table": "t", "limit": 5, "notes": [1], "größe": True},
            {"table": "t", "limit": "0", "tags": ["a"], "note": None},
            {"where": {"any_of": [{"value": 1, "field": "b"}], "field": "a"}, "table": "t"},
        ],
    ),
    "browser": (
        {
            "type": "object",
            "anyOf": [
                zod({"action": {"const": "type"}, "text": STRING}, "action", "text"),
                zod({"action": {"const": "scroll"}, "by": NUMBER}, "action", "by"),
            ],
        },
        [{"text": "12", "action": "type"}, {"action": "scroll", "by": 12}],
    ),
    "label": (
        zod(
            {
                "names": {"anyOf": [STRING, array(STRING)]},
                "id": {"type": ["string", "integer"]},
                "level": {"enum": ["1", 2]},
                "who": {"$ref": "#/definitions/Name%3CT%3E"},
            }
        )
        | {"definitions": {"Name<T>": STRING}},
        [
            {"names": "[1]", "id": "1.5", "level": "1", "who": "12"},
            {"names": ["a", "b"], "id": 7, "level": 2},
        ],
    ),
}

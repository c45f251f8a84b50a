"""Puts results into the manual's page, and leaves the sections that have none as they are."""

import re
from pathlib import Path

from bench import chart, tables
from bench.models import TITLES
from bench.plan import SECTIONS, SPEED_SECTIONS
from bench.scores import Record
from bench.system import BenchError, write_text

BEGIN, END = "<!-- results: written by make bench -->\n", "<!-- end of results -->\n"
BLOCK = re.compile(r"^<!-- (\S+)/(\w+) -->\n(.*?)(?=^<!-- |\Z)", re.MULTILINE | re.DOTALL)
BLOCK_ORDER = ["heading", *SECTIONS]


def split(page: Path) -> tuple[str, str, str]:
    """Gives what lies before the markers, between them and after them."""
    before, _, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    between, found, after = rest.partition(END)
    if not found:
        raise BenchError(f"{page} lacks the lines {BEGIN.strip()} and {END.strip()}")
    return before, between, after


def update(page: Path, model: str, records: dict[str, Record]) -> None:
    """`records` are those of one model, by section."""
    before, between, after = split(page)
    blocks = {(name, section): text for name, section, text in BLOCK.findall(between)}
    title = TITLES.get(model, model)
    picture = page.with_name(f"{page.stem}-{model}.svg")
    if speeds := [records[section] for section in SPEED_SECTIONS if section in records]:
        write_text(picture, chart.draw(title, speeds))
    blocks[model, "heading"] = f"## {title}\n\n"
    if picture.exists():
        blocks[model, "heading"] += f"![The tables below, as bars]({picture.name})\n\n"
    for section, record in records.items():
        text = tables.section_text(section, record)
        blocks[model, section] = f"### {SECTIONS[section]}\n\n{text}\n\n"
    models = list(dict.fromkeys([*TITLES, *(name for name, _ in blocks)]))
    between = "".join(
        f"<!-- {name}/{section} -->\n{blocks[name, section]}"
        for name in models
        for section in BLOCK_ORDER
        if (name, section) in blocks
    )
    write_text(page, before + BEGIN + between + END + after)

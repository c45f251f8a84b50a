"""A bar chart of one model's speeds. It has its own background, so it reads on any page."""

from xml.sax.saxutils import escape

from bench.engines import IK_LLAMA_CPP, LLAMA_CPP, OPENVINO, SAKER
from bench.scores import Record, score
from bench.tables import count

# From the Okabe-Ito palette, which colour-blind readers can tell apart.
COLOURS = {SAKER: "#d55e00", LLAMA_CPP: "#56b4e9", IK_LLAMA_CPP: "#0072b2", OPENVINO: "#009e73"}
INK, FAINT_INK = "#1f2328", "#59636e"
COLUMNS, PANEL_WIDTH, MARGIN = 3, 290, 20
NAME_WIDTH, BAR_WIDTH, LINE = 86, 144, 19
WIDTH = COLUMNS * PANEL_WIDTH + 2 * MARGIN


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{escape(words)}</text>'


def panel(row: Record, record: Record, x: int, y: int) -> list[str]:
    """Each panel has a scale of its own, from zero. A line spans the slowest and fastest round."""
    result = score(row, record["limits"])
    names = [name for name in COLOURS if name in result.medians]
    title = row["title"] + (f": {result.over_fastest:.2f}x" if result.over_fastest else "")
    shapes = [text(x, y, title, ' font-weight="bold"')]
    longest = max((max(row["entries"][name]["samples"]) for name in names), default=1)
    left, scale = x + NAME_WIDTH, BAR_WIDTH / longest
    for index, name in enumerate(names):
        top, median = y + 8 + index * LINE, result.medians[name]
        samples = row["entries"][name]["samples"]
        low, high = left + min(samples) * scale, left + max(samples) * scale
        shapes += [
            text(x, top + 12, name),
            f'<rect x="{left}" y="{top}" width="{median * scale:.1f}" height="15" '
            f'fill="{COLOURS[name]}"/>',
            f'<path d="M{low:.1f} {top + 7.5}H{high:.1f}" stroke="{INK}"/>',
            text(high + 5, top + 12, f"{median:.1f}"),
        ]
    return shapes


def draw(title: str, records: list[Record]) -> str:
    faint = f' fill="{FAINT_INK}"'
    shapes = [
        text(MARGIN, 32, f"{title}: tokens a second", ' font-size="16" font-weight="bold"'),
        text(
            MARGIN,
            52,
            "Medians, with the range of the rounds, and Saker's ratio to the fastest peer. "
            "4 bits unless stated.",
            faint,
        ),
    ]
    rows = [(row, record) for record in records for row in record["rows"]]
    bars = max(len(COLOURS.keys() & row["entries"].keys()) for row, _ in rows)
    top, panel_height = 86, 38 + bars * LINE
    for index, (row, record) in enumerate(rows):
        line, column = divmod(index, COLUMNS)
        shapes += panel(row, record, MARGIN + column * PANEL_WIDTH, top + line * panel_height)
    notes = [f"{record['cpu']}, {count(record['threads'], 'thread')}" for record in records]
    notes += [
        f"{name} {version}"
        for record in records
        for name, version in record["versions"].items()
        if any(name in row["entries"] for row in record["rows"])
    ]
    bottom = top + -(-len(rows) // COLUMNS) * panel_height
    for note in dict.fromkeys(notes):
        shapes.append(text(MARGIN, bottom, note, faint))
        bottom += 16
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom}" '
            f'viewBox="0 0 {WIDTH} {bottom}" font-family="sans-serif" font-size="12" fill="{INK}">',
            f'<rect width="{WIDTH}" height="{bottom}" rx="8" fill="#f6f8fa"/>',
            *shapes,
            "</svg>\n",
        ]
    )

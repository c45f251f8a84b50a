"""The Markdown of each section, from its record."""

from collections.abc import Iterable, Sequence

from bench.engines import PEERS, SAKER
from bench.machine import median_limit
from bench.scores import Record, ratio, score, verdict
from bench.speed import SAKER_AGAIN

MOST_KL, MOST_BITS = 0.040, 4.93


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def setting(record: Record) -> str:
    return f"{record['date']}, {record['cpu']}, {count(record['threads'], 'thread')}"


def limits_sentence(record: Record) -> str:
    samples = record["limits"]
    small, huge = (median_limit(samples, f"read_{size}_pages") or 0 for size in ("small", "huge"))
    parts = [f"reading {small / 1e9:.1f} GB/s on small pages and {huge / 1e9:.1f} on huge ones"]
    for name in ("int8", "f32"):
        if rate := median_limit(samples, name):
            parts.append(f"{name} {rate / 1e9:.0f} GMAC/s ({samples[0][f'{name}_instruction']})")
    return f"Limits: {'; '.join(parts)}."


def rate_cell(entry: Record | None, median: float | None) -> str:
    if entry is None or median is None:
        return "failed" if entry else "-"
    return f"{median:.1f} ({entry['bits']:.2f})"


def target_cell(value: float | None, target: float | None, form: str) -> str:
    shown = "-" if value is None else form.format(value)
    return f"{shown} ({form.format(target)}: {verdict(value, target)})" if target else shown


def speed(record: Record) -> str:
    rows = record["rows"]
    scores = [score(row, record["limits"]) for row in rows]
    entered = {name for row in rows for name in row["entries"]}
    names = [name for name in (SAKER, SAKER_AGAIN, *PEERS) if name in entered]
    peers = [name for name in PEERS if name in entered]
    rates = [
        [row["title"]] + [rate_cell(row["entries"].get(n), s.medians.get(n)) for n in names]
        for row, s in zip(rows, scores, strict=True)
    ]
    ratios = [
        [
            row["title"],
            s.fastest_peer or "-",
            target_cell(s.over_fastest, row["over_fastest"], "{:.2f}x"),
            target_cell(s.over_llama_cpp, row["over_llama_cpp"], "{:.2f}x"),
            f"{row['limit']} " + target_cell(s.of_limit, row["of_limit"], "{:.0%}"),
        ]
        for row, s in zip(rows, scores, strict=True)
    ]
    versions = ", ".join(f"{n} {record['versions'][n]}" for n in (SAKER, *peers))
    absent = ", ".join(name for name in PEERS if name not in entered)
    parts = [
        f"{setting(record)}, medians of {count(record['rounds'], 'round')}.\n"
        f"{versions}; Saker's kernels are `{record['isa']}`."
        + (f" Absent: {absent}." if absent else "")
        + f"\n{limits_sentence(record)}",
        table(["Tokens a second (bits a weight)", *names], rates),
        table(
            ["Saker (target)", "Fastest peer", "Over it", "Over llama.cpp", "Share of the limit"],
            ratios,
        ),
    ]
    if peers:
        chosen = table(["Row", *peers], (settings_cells(row, peers) for row in rows))
        parts.append(f"<details><summary>The peers' settings</summary>\n\n{chosen}\n\n</details>")
    return "\n\n".join(parts)


def settings_cells(row: Record, peers: list[str]) -> list[str]:
    chosen = (row["entries"].get(name, {}).get("settings") for name in peers)
    return [row["title"], *(f"`{flags}`" if flags else "-" for flags in chosen)]


def quality(record: Record) -> str:
    ours = next(iter(record["results"].values()))
    rows = [
        [
            name,
            f"{result['bits_per_weight']:.2f}",
            f"{result['kl']:.4f}",
            f"{result['top1_agreement']:.1%}",
            f"{result['perplexity']:.3f}",
        ]
        for name, result in record["results"].items()
    ]
    rows.append(["unquantized", "-", "-", "-", f"{ours['against_perplexity']:.3f}"])
    met = ours["kl"] <= MOST_KL and round(ours["bits_per_weight"], 2) <= MOST_BITS
    return "\n\n".join(
        [
            f"{record['date']}, Saker {record['versions'][SAKER]}, the first "
            f"{count(ours['windows'], 'window')} of `{record['text']}`.",
            table(["Weights", "Bits a weight", "KL", "Same top token", "Perplexity"], rows),
            f"Target, a KL of at most {MOST_KL:.3f} at no more than {MOST_BITS} bits a weight: "
            f"{'met' if met else '**missed**'}.",
        ]
    )


def scaling(record: Record) -> str:
    int8, f32 = (median_limit(record["limits"], name) for name in ("int8", "f32"))

    def figures(length: Record) -> list[float | None]:
        matrices, attention = length["matrix_products"], length["attention_products"]
        return [
            length["seconds"],
            (matrices + attention) / 1e9,
            matrices / int8 + attention / f32 if int8 and f32 else None,
            length["peak_bytes"] / 1e6,
            length["needed_bytes"] / 1e6,
        ]

    short, long = record["lengths"]
    titles = ["seconds", "work, GMAC", "work, seconds at the limits", "peak memory, MB"]
    rows = [
        [title, *("-" if n is None else f"{n:,.1f}" for n in (small, large, ratio(large, small)))]
        for title, small, large in zip(
            [*titles, "weights and cache, MB"], figures(short), figures(long), strict=True
        )
    ]
    header = ["Prefill, 4 bits", f"{short['tokens']:,} tokens", f"{long['tokens']:,}", "Growth"]
    opening = f"{setting(record)}, Saker {record['versions'][SAKER]}, one run of each."
    return f"{opening}\n{limits_sentence(record)}\n\n{table(header, rows)}"


def section_text(section: str, record: Record) -> str:
    return {"quality": quality, "scaling": scaling}.get(section, speed)(record)

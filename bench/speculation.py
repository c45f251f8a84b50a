"""Times replies with each drafter beside plain decoding, and checks that they are the same.

python3 -m bench.speculation [--draft-model M] [--mtp] [flags of `saker run`]
"""

import argparse
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.system import ROOT, BenchError, cpu_name, run_json, say

Reply = dict[str, Any]

CODE = '''def summarize_orders(orders, tax_rate):
    """Returns the count, the total and the largest of the paid orders."""
    count = 0
    total = 0.0
    largest = None
    for order in orders:
        if order["status"] != "paid":
            continue
        amount = order["price"] * order["quantity"]
        if order.get("coupon"):
            amount -= order["coupon"]["value"]
        amount = round(amount * (1 + tax_rate), 2)
        count += 1
        total += amount
        if largest is None or amount > largest:
            largest = amount
    return {"count": count, "total": total, "largest": largest}
'''
NOTICE = (
    "The harbour office will close for repairs from the ninth of March until the end of April. "
    "During that time, mooring permits can be renewed at the town library on weekday mornings, "
    "or by post. Boats longer than twelve metres must leave the inner basin before the dredging "
    "starts, and may use the northern pontoon without charge. Fresh water will remain available, "
    "but the fuel pump will be out of service, so owners should plan to fill their tanks "
    "elsewhere. Any dinghy left on the slipway after the first week will be moved to the yard "
    "behind the sailing club, where it can be collected on payment of a small fee. We apologise "
    "for the disruption, and expect the new office to be warmer and drier than the old one."
)
PROMPTS = {
    "edit": f"```python\n{CODE}```\n\nRewrite this function with type hints.",
    "quote": f"Here is a notice:\n\n{NOTICE}\n\nQuote the whole notice word for word.",
    "prose": "Write a long story about a lighthouse keeper who finds a message in a bottle.",
}


def list_drafters(given: argparse.Namespace) -> dict[str, list[str]]:
    drafters = {"none": [], "n-gram": ["--ngram"]}
    if given.draft_model:
        drafters["draft model"] = ["--draft-model", given.draft_model]
    if given.mtp:
        drafters["MTP"] = ["--mtp"]
    return drafters


def measure(given: argparse.Namespace, prompt: str, flags: Sequence[str]) -> dict[str, list[Reply]]:
    """The order is reversed in every other round, so that a drift favours nobody."""
    drafters = list_drafters(given)
    command = [given.saker, "run", "--json", "--max-tokens", given.tokens, *flags]
    replies: dict[str, list[Reply]] = {name: [] for name in drafters}
    for round_ in range(given.rounds):
        for name in reversed(drafters) if round_ % 2 else drafters:
            reply = run_json([*command, "--prompt", PROMPTS[prompt], *drafters[name]])
            replies[name].append(reply)
            if reply["tokens"] != replies["none"][0]["tokens"]:
                raise BenchError(f"the reply to '{prompt}' differs with the drafter '{name}'")
            say(f"{prompt}, {name}: {rate(reply):.1f} tokens/s")
    return replies


def rate(reply: Reply) -> float:
    return float((len(reply["tokens"]) - 1) / reply["decode_seconds"])


def table_row(prompt: str, name: str, replies: list[Reply], plain: list[Reply]) -> str:
    gains = [rate(reply) / rate(other) for reply, other in zip(replies, plain, strict=True)]
    steps, drafted, accepted = (
        statistics.median_low(reply[field] for reply in replies)
        for field in ("steps", "drafted", "accepted")
    )
    cells = (
        prompt,
        name,
        f"{statistics.median(map(rate, replies)):.1f}",
        f"{statistics.median(gains):.2f}x ({min(gains):.2f} to {max(gains):.2f})",
        steps,
        steps + drafted,
        f"{accepted} of {drafted}",
    )
    return "| " + " | ".join(map(str, cells)) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--saker", type=Path, default=ROOT / "build" / "saker")
    parser.add_argument("--draft-model", help="time this draft model too")
    parser.add_argument("--mtp", action="store_true", help="time the model's MTP head too")
    parser.add_argument("--prompts", nargs="+", choices=PROMPTS, default=list(PROMPTS))
    parser.add_argument("--tokens", type=int, default=160, help="most of a reply")
    parser.add_argument("--rounds", type=int, default=5)
    given, flags = parser.parse_known_args()
    if given.rounds < 1 or given.tokens < 2:
        parser.error("a rate needs a round, and two tokens")
    print(f"{cpu_name()}, medians of {given.rounds} rounds\n")
    print("| Prompt | Drafter | Tokens a second | Over none (range) | Steps | Rows | Accepted |")
    print("|---|---|---|---|---|---|---|")
    try:
        for prompt in given.prompts:
            replies = measure(given, prompt, flags)
            for name, some in replies.items():
                print(table_row(prompt, name, some, replies["none"]), flush=True)
    except BenchError as error:
        sys.exit(f"speculation: {error}")


if __name__ == "__main__":
    main()

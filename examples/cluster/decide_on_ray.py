"""Decides each row of a table on a Ray cluster, with one model in each actor.

python decide_on_ray.py --schema triage.json --input mail.csv --column body --out decided --actors 4
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas
import pyarrow
import pyarrow.csv
import ray.data
import saker


class Worker:
    """Loads the model and computes the schema's part of the prompt once, for all of its batches."""

    def __init__(self, schema: dict[str, Any], flags: argparse.Namespace) -> None:
        model = saker.load(flags.model, flags.bits, threads=flags.threads, quiet=True)
        self.decider = model.decider(schema, flags.profile)
        self.column: str = flags.column

    def __call__(self, batch: pandas.DataFrame) -> pandas.DataFrame:
        return self.decider.decide_frame(batch, self.column)


def read(path: str, column: str) -> ray.data.Dataset:
    if not path.lower().endswith(".csv"):
        return ray.data.read_parquet(path)
    return ray.data.read_csv(
        path,
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(column_types={column: pyarrow.string()}),
    )


def parse_flags(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schema", type=Path, required=True)
    parser.add_argument("--input", required=True, help="a .csv file, or Parquet")
    parser.add_argument("--column", default="context", help="the one that holds the text")
    parser.add_argument("--out", required=True, help="a new folder, for files of JSON Lines")
    parser.add_argument("--model", help="a repo id, or a path that every node has")
    parser.add_argument("--bits", type=int)
    parser.add_argument("--profile", help="a path that every node has")
    parser.add_argument("--actors", type=int, default=2)
    parser.add_argument("--threads", type=int, default=4, help="of each actor")
    parser.add_argument("--batch-rows", type=int, default=256)
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> None:
    flags = parse_flags(arguments)
    schema = json.loads(flags.schema.read_bytes())
    rows = read(flags.input, flags.column)
    if flags.column not in rows.columns():
        raise SystemExit(f"{flags.input} has no column {flags.column!r}; name one with --column")
    # A file is often one block, which would all go to one actor.
    decided = rows.repartition(target_num_rows_per_block=flags.batch_rows).map_batches(
        Worker,
        fn_constructor_args=(schema, flags),
        compute=ray.data.ActorPoolStrategy(size=flags.actors),
        num_cpus=flags.threads,
        batch_size=flags.batch_rows,
        batch_format="pandas",
    )
    decided.write_json(flags.out, mode=ray.data.SaveMode.ERROR)


if __name__ == "__main__":
    main()

"""Our jobs beside the usual PySpark recipes, on the same Spark with separate executor processes."""

import argparse
import re
import sys
from pathlib import Path

import polars as pl

from .data import stem_of
from .digest import agree, digest
from .process import flow, measure, scratch
from .report import machine, row

SETTINGS = ["spark.ui.enabled=false", "spark.executor.memory=4g"]


def number_after(pattern: str, text: str) -> float:
    return sum(float(found) for found in re.findall(pattern + r" ([\d.]+)", text))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["scan", "tree", "by_user"])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--master", default="local-cluster[2,1,4096]")
    options = parser.parse_args()
    print(f"{machine()}; {options.master}. Seconds, from CSV to CSV.\n")
    row(
        "Job",
        "Rows",
        "Flow",
        "PySpark",
        "Ratio",
        "Flow's start-up",
        "PySpark's",
        "Stages on Spark",
        "MB shuffled",
        is_header=True,
    )
    for job in options.jobs:
        rows = options.rows // 2 if job == "tree" else options.rows
        source, folder = stem_of("tree_csv" if job == "tree" else "events", rows).with_suffix(".csv"), scratch()
        ours = flow(
            job,
            source,
            "--output",
            f"{folder}/ours/",
            "--spark",
            options.master,
            *(f"--spark-conf={s}" for s in SETTINGS),
        )
        settings = [word for setting in SETTINGS for word in ("--conf", setting)]
        recipes = Path(__file__).with_name("spark_recipes.py")
        theirs = measure("spark-submit", "--master", options.master, *settings, recipes, job, source, folder / "theirs")
        # Spark writes parts with no rows, from which no type can be inferred.
        parts = [folder / side / "*.csv" for side in ("ours", "theirs")]
        results = [pl.read_csv(pattern, infer_schema=False).cast(pl.Float64) for pattern in parts]
        if not agree(*(digest(result, 2 if job == "scan" else 1) for result in results)):
            sys.exit(f"the answers to {job} differ")
        seconds = [number_after("stages in", ours.stderr), number_after("seconds =", theirs.stdout)]
        figures = [*seconds, seconds[1] / seconds[0], ours.seconds - seconds[0], theirs.seconds - seconds[1]]
        counts = [number_after(words, ours.stderr) for words in ("Spark ran", "and moved")]
        row(job, f"{rows:,}", *(f"{figure:.1f}" for figure in figures), *(f"{count:.0f}" for count in counts))


if __name__ == "__main__":
    main()

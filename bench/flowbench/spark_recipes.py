"""The usual PySpark recipes, under `spark-submit`: `spark_recipes.py JOB INPUT OUTPUT` prints the seconds."""

import sys
import time

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f

EVENTS = "id long, user long, wide long, time long, valor long, amount double"


def scan(events: DataFrame) -> DataFrame:
    """Collects, sorts and folds an array for each key."""
    fold = """aggregate(moves, cast(array() AS array<struct<time: long, cum: long>>), (done, move) -> array_append(done,
        named_struct('time', move.time, 'cum', least(greatest(coalesce(try_element_at(done, -1).cum, 3) + move.valor, 1), 5))))"""
    by_user = events.groupBy("user").agg(f.array_sort(f.collect_list(f.struct("time", "valor"))).alias("moves"))
    return by_user.select("user", f.inline(f.expr(fold)))


def tree(nodes: DataFrame) -> DataFrame:
    """A loop of joins."""
    nodes = nodes.select("id", "parent").cache()
    result = level = nodes.filter(f.col("parent").isNull()).select("id", f.lit(0).alias("depth"))
    while not level.isEmpty():
        children = nodes.join(level.withColumnRenamed("id", "parent"), "parent")
        level = children.select("id", (f.col("depth") + 1).alias("depth")).localCheckpoint()
        result = result.union(level)
    return result


def main(job: str, source: str, output: str) -> None:
    spark = SparkSession.builder.getOrCreate()
    # The same warming up as our scheduler's counts as start-up.
    spark.sparkContext.parallelize(range(spark.sparkContext.defaultParallelism)).count()
    spark.conf.set("spark.sql.shuffle.partitions", str(spark.sparkContext.defaultParallelism * 4))
    started = time.perf_counter()
    rows = spark.read.csv(source, header=True, schema="id long, parent long, name string" if job == "tree" else EVENTS)
    if job == "by_user":
        result = rows.groupBy("user").agg(
            f.count("*").alias("n"), f.sum("valor").alias("a"), f.max("amount").alias("b")
        )
    else:
        result = scan(rows) if job == "scan" else tree(rows)
    result.write.csv(output, header=True)
    print(f"seconds = {time.perf_counter() - started}")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""DuckDB's side of the query benchmark.

peer.py generate SCRIPT FILE   writes the view hits of SCRIPT as Parquet, and prints the commonest hash
peer.py query PATTERN SQL N    runs SQL over the matching files N times, and prints its rows and times as JSON
"""

import datetime
import json
import re
import sys
import time

import duckdb


def show(value: object) -> str:
    """Prints a value as Tideline's CSV does."""
    if isinstance(value, datetime.datetime):
        return f"{value.isoformat()}Z"
    return "" if value is None else str(value)


def generate(connection: duckdb.DuckDBPyConnection, script: str, file: str) -> None:
    connection.execute(script)
    connection.table("hits").write_parquet(file)
    print(connection.execute("SELECT wide(0::BIGINT)").fetchall()[0][0])


def query(connection: duckdb.DuckDBPyConnection, pattern: str, sql: str, runs: int) -> None:
    connection.execute("SET parquet_metadata_cache = true")
    files = connection.read_parquet(pattern, hive_partitioning=False)
    files.project(", ".join(name for name in files.columns if not name.startswith("_"))).create_view("ods_hits")
    # The files' times have a zone, and DuckDB's calendar for those is several times slower than its plain one.
    sql = re.sub(r"(FROM|',) seen_at\)", r"\1 make_timestamp(epoch_us(seen_at)))", sql)
    plain = [f"#{i}::TIMESTAMP" if "TIME ZONE" in str(kind) else f"#{i}" for i, kind in enumerate(connection.sql(sql).types, 1)]
    sql = f"SELECT {', '.join(plain)} FROM ({sql})"
    seconds: list[float] = []
    for _ in range(runs):
        began = time.perf_counter()
        rows = connection.execute(sql).fetchall()
        seconds.append(time.perf_counter() - began)
    json.dump({"engine": f"DuckDB {duckdb.__version__}", "seconds": seconds, "rows": [list(map(show, row)) for row in rows]}, sys.stdout)


def main(command: str, first: str, second: str, runs: str = "1") -> None:
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    if command == "generate":
        generate(connection, first, second)
    else:
        query(connection, first, second, int(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The nightly loop: export a server's events, fit on them with the archive, and deploy.

    python examples/nightly.py shop.duckdb http://localhost:8000

The archive is a DuckDB file with a table `events(user, item, value, weight, event, time)`. Times
are in UTC, and `weight` and `event` may be null. The script can be run again after a failure at
any step, and no event counts twice.
"""

import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

import penchant as pc

# Visitors who never came back would otherwise return to the model with every fit.
# If you send event types, select `event` in place of `value`, and give pc.read their values.
TRAINING = """
    SELECT "user", item, value, coalesce(weight, 1) AS weight, time
    FROM (FROM events UNION ALL BY NAME FROM recent)
    WINDOW visitor AS (PARTITION BY "user")
    QUALIFY count(DISTINCT item) OVER visitor > 2 OR max(time) OVER visitor > today() - 365
    ORDER BY time
"""
# The last week stays out, and is exported again tomorrow with any events that arrived late.
ARCHIVING = "INSERT INTO events BY NAME FROM recent WHERE time < today() - 7"


def penchant(*arguments):
    program = Path(sys.executable).with_name("penchant")
    subprocess.run([program, *map(str, arguments)], check=True)


def nightly(archive_file, url):
    with duckdb.connect(archive_file) as archive, TemporaryDirectory() as folder:
        export, model = Path(folder, "recent.parquet"), Path(folder, "next.penchant")

        # Asking only for what is later than the archive is what keeps the two apart.
        [(newest,)] = archive.sql("SELECT max(time) FROM events").fetchall()
        # The deploy replays only what is later than the training data. So that must end before
        # any event that is still to come, even if some client's clock is ahead.
        until = datetime.now(UTC).replace(tzinfo=None) - timedelta(minutes=10)
        penchant("events", "--url", url, "--since", newest.isoformat(), "-o", export)
        archive.register("recent", archive.read_parquet(str(export)).filter(f"time < '{until}'"))
        data = pc.read(archive.sql(TRAINING))
        archive.execute(ARCHIVING)

        pc.fit(data, pc.Blend()).save(model)
        penchant("deploy", model, "--url", url)


if __name__ == "__main__":
    nightly(*sys.argv[1:])

"""How fast a run answers, beside implicit's ALS at width 256 on the same pairs and the same cores.

    python benchmarks/serving.py RUN

The server is loaded over loopback by wrk, which shares those cores. It needs implicit, safetensors and wrk.
"""

import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from common import RECGRAPH, Split, fit_als, report, timed
from threadpoolctl import threadpool_limits

K, SECONDS, CONNECTIONS, SINGLE_CALLS = 10, 5, 16, 2000
SCRIPT = """
users = {{ "{users}" }}
request = function() return wrk.format("GET", "/recommend?k={k}&user=" .. users[math.random(#users)]) end
done = function(all, latency)
  local failed = all.errors.status + all.errors.timeout + all.errors.read + all.errors.connect
  local rate = 1e6 * all.requests / all.duration
  io.write(string.format("figures %f %f %d\\n", rate, latency:percentile(99) / 1e3, failed))
end
"""


def load(address: str, users: list[str], pause_ms: float = 0) -> tuple[float, float]:
    """Requests a second, and the 99th percentile of their milliseconds. Each connection pauses between requests."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(SCRIPT.format(users='", "'.join(map(quote, users)), k=K))
        # wrk pauses for whole milliseconds, and random pauses keep the connections out of step.
        script.write(f"delay = function() return math.floor(2 * {pause_ms} * math.random()) end" if pause_ms else "")
        script.flush()
        wrk = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}s", "-s", script.name, address]
        rate, p99, failed = subprocess.check_output(wrk, text=True).split("figures")[1].split()
    assert failed == "0", f"{failed} requests failed"
    return float(rate), float(p99)


def command_seconds(*arguments: Any) -> float:
    return timed(lambda: subprocess.run([RECGRAPH, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True))[1]


def main() -> None:
    run = Path(sys.argv[1])
    split = Split(run)
    # The time of a list does not depend on how well the vectors are fitted.
    model = fit_als(split.known, factors=256, iterations=2)
    sample = np.random.default_rng(0).choice(len(split.users), SINGLE_CALLS)
    rows = [split.known[user] for user in sample]

    def single_rate(threads: int | None) -> float:
        with threadpool_limits(threads, "blas"):
            calls = zip(sample, rows, strict=True)
            return SINGLE_CALLS / timed(lambda: [model.recommend(user, row, N=K) for user, row in calls])[1]

    theirs = max(single_rate(1), single_rate(None))
    with subprocess.Popen([RECGRAPH, "serve", run, "--port=0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            address = re.findall(r"http://\S+", server.stderr.readline())[0]
            users = [split.users[user] for user in sample]
            rate, _ = load(address, users)
            half_rate, p99 = load(address, users, pause_ms=2e3 * CONNECTIONS / rate)
        finally:
            server.terminate()
    report(task="lists a second", recgraph=rate, implicit=theirs, ratio=rate / theirs)
    report(task="at half that load", lists_a_second=half_rate, p99_ms=p99)

    batches = {
        "recommend": lambda: model.recommend(np.arange(len(split.users)), split.known, N=K),
        "similar": lambda: model.similar_items(np.arange(len(split.items)), N=K + 1),
    }
    for verb, call in batches.items():
        ours, theirs = command_seconds(verb, run, "--all", "-k", K, "--format=csv"), timed(call)[1]
        report(task=f"{verb} --all, seconds", recgraph=ours, implicit=theirs, ratio=theirs / ours)
    one = statistics.median(command_seconds("recommend", run, "--user", user) for user in users[:15])
    report(task="one command, seconds", recgraph=one)


if __name__ == "__main__":
    main()

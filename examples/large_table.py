"""Measure `axoncore predict` on large tables, for docs/data.md. It needs Linux."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS = (250_000, 500_000, 1_000_000)
CASES = {"Rows, `mlp`": "rows.axon", "Windows of 32, stride 1, `rnn` of 16": "windows.axon"}


def prepare() -> None:
    import numpy as np
    import pandas as pd

    import axoncore

    rng, count = np.random.default_rng(0), max(ROWS)
    frame = pd.DataFrame({f"f{k}": rng.normal(0, 10 ** (k - 2), count).round(4) for k in range(8)})
    frame["id"] = [f"A{k}" for k in range(count)]
    frame["time"] = pd.date_range("2024-03-01", periods=count, freq="s")
    frame["site"] = rng.choice(["north", "south", "east"], count)
    frame["label"] = np.where(frame.f0 > 0, "up", "down")
    frame.loc[::1000, "f3"] = np.nan
    for rows in ROWS:
        frame[:rows].to_csv(f"{rows}.csv", index=False)
    axoncore.train("mlp", frame[:2000], epochs=5).save("rows.axon")
    axoncore.train("rnn", frame[:2000], window=32, hidden=16, epochs=5).save("windows.axon")


def measure(folder: str, model: str, rows: int) -> str:
    command = [sys.executable, "-m", "axoncore", "predict", model, f"{rows}.csv"]
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    wall_s, cpu_s = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{wall_s:.1f} s ({cpu_s:.1f} s), {usage.ru_maxrss / 1024:.0f} MiB"


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        # In another process, since a child's peak memory starts from its parent's.
        subprocess.run(
            [sys.executable, Path(__file__).resolve(), "prepare"], cwd=folder, check=True
        )
        print("| |", " | ".join(f"{rows:,} rows" for rows in ROWS), "|\n|---|---|---|---|")
        for name, model in CASES.items():
            print(f"| {name} |", " | ".join(measure(folder, model, rows) for rows in ROWS), "|")


if __name__ == "__main__":
    prepare() if sys.argv[1:] == ["prepare"] else main()

"""Start-up, and what a second worker gains. Each time is the median of whole processes."""

import statistics
import sys

from timing import PEERS, ROOT, SIMSTUDY, process_seconds, row, table


def median(times: int, *command: object) -> float:
    return statistics.median(process_seconds(*command) for _ in range(times))


if __name__ == "__main__":
    imports = median(3, sys.executable, "-c", "import pandas, scipy.special, matplotlib.pyplot")
    table("command", "seconds", "times the import of pandas, scipy.special and pyplot")
    for label, words in {
        "`simstudy --help`": [*SIMSTUDY, "--help"],
        "`simstudy run configs/fish.yaml`": [*SIMSTUDY, "run", ROOT / "configs/fish.yaml"],
        "the same through `simstudy.run`": [
            sys.executable,
            "-c",
            f"import simstudy; simstudy.run(r'{ROOT}/configs/fish.yaml')",
        ],
    }.items():
        row(label, f"{(seconds := median(3, *words)):.2f}", f"{seconds / imports:.2f}")
    long = [*SIMSTUDY, "run", PEERS / "counts.yaml", "--replicates", 500_000, "--no-report", "--jobs"]
    one, two = (median(3, *long, jobs) for jobs in (1, 2))
    print(
        "\n500,000 replicates of the counts study: "
        f"{one:.1f} s on one worker, {two:.1f} s on two ({one / two:.2f}×)."
    )

"""Run the benchmarks named on the command line, or all of them. Each prints a Markdown table.

`headline` stands for the first three, which need a machine that is otherwise idle.
"""

import subprocess
import sys
from pathlib import Path

from timing import ENVIRONMENT

HEADLINE = ["rivals", "speed", "startup"]
PARTS = [*HEADLINE, "simdesign", "classroom", "breadth", "stages", "overhead", "scale"]

chosen = [part for word in sys.argv[1:] for part in (HEADLINE if word == "headline" else [word])]
if unknown := set(chosen) - set(PARTS):
    sys.exit(f"Unknown benchmark {', '.join(unknown)}. Choose from: headline, {', '.join(PARTS)}")
for part in chosen or PARTS:
    print(f"\n## {part}\n", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{part}.py")], check=True, env=ENVIRONMENT)

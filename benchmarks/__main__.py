"""Run the benchmarks named on the command line, or all of them. Each prints a Markdown table."""

import subprocess
import sys
from pathlib import Path

from timing import ENVIRONMENT

PARTS = ["rivals", "speed", "startup", "classroom", "breadth", "stages", "overhead", "scale"]

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"Unknown benchmark {', '.join(unknown)}. Choose from: {', '.join(PARTS)}")
for part in sys.argv[1:] or PARTS:
    print(f"\n## {part}\n", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{part}.py")], check=True, env=ENVIRONMENT)

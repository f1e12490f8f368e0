"""Draw the tutorial's and the gallery's figures again: python docs/figures/draw.py."""

import re
import tempfile
from pathlib import Path

import simstudy

HERE = Path(__file__).parent
RESEARCH = HERE.parent.parent / "configs" / "research"

with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    tutorial = (HERE.parent / "first-study.md").read_text(encoding="utf-8")
    (scratch / "slope.yaml").write_text(re.findall(r"```yaml\n(.*?)```", tutorial, re.DOTALL)[0], "utf-8")
    for figure, study, measure, factor in [
        ("slope-coverage", scratch / "slope.yaml", "coverage", "growth"),
        ("winners-curse", RESEARCH / "winners-curse.yaml", "exaggeration", "n"),
        ("weak-instruments", RESEARCH / "weak-instruments.yaml", "median_bias", "f"),
    ]:
        results = simstudy.run(study, scratch / figure, report=False)
        results.plot(measure, x=factor).savefig(HERE / f"{figure}.png", dpi=100)

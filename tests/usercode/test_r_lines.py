"""The lines of R that `replay` prints."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from r_support import need_r

from simstudy.usercode.r.lines import r_lines
from simstudy.usercode.r.process import find_rscript
from simstudy.usercode.r.script import Call, read_script


@pytest.mark.parametrize("name", ["next", "a`b\\"])
def test_a_name_that_r_would_read_as_code_stays_a_name(tmp_path, name):
    need_r()
    (tmp_path / "fit.R").write_text("first <- function(data, ...) cat(names(data), names(list(...)))")
    script = read_script(tmp_path / "fit.R", "first", tmp_path)
    call = Call(
        script, ["data", "..."], {name: np.arange(2.0)}, {name: 1}, np.array([10407, 1, 2, 3, 4, 5, 6])
    )
    (tmp_path / "again.R").write_text("\n".join(r_lines(call, pd.DataFrame(), "data.csv")))
    assert subprocess.check_output([find_rscript(), tmp_path / "again.R"], text=True) == f"{name} {name}"

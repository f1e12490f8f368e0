"""`replay` and `verify`."""

import json
import shutil

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pytest
from runner_support import OLS, cli, replicates, run, study, write
from scipy import stats

from simstudy import InputError
from simstudy.store import pieces
from simstudy.store.row_groups import SCHEMA
from simstudy.store.writer import add_piece
from simstudy.workflows.folders.finish import finish
from simstudy.workflows.replay import replay
from simstudy.workflows.verify import verify

CODE = """
def fit(data, rng):
    if data.y[0] > 1:
        raise ZeroDivisionError("too large")
    return {"slope": {"estimate": rng.normal()}}
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    methods = {"ols": OLS, "boot": {**OLS, "interval": "bootstrap", "resamples": 19}}
    return run(study(methods=methods), tmp_path_factory.mktemp("replay")).path


@pytest.mark.parametrize("replicate", [1, 100, 101, 150])
def test_replay_gives_the_stored_rows_bit_for_bit(out, replicate):
    found = replay(out, 2, replicate)
    stored = replicates(out).query(f"scenario == 2 and replicate == {replicate}").iloc[::-1]
    assert found.fits.to_numpy().tolist() == stored[found.fits.columns].to_numpy().tolist()
    assert (found.factors, found.changes) == ({"n": 20, "b": 0.5}, [])


def test_the_replayed_csv_is_the_data_that_were_fitted(out, tmp_path):
    identity = pd.read_csv(out / "summary.csv")["scenario_id"][0]
    assert (
        cli("replay", out, "--scenario", identity, "--replicate", 7, "--out", tmp_path / "d.csv").exit_code
        == 0
    )
    assert cli("replay", out, "--scenario", 1, "--replicate", 7).stdout == (tmp_path / "d.csv").read_text()
    data = pd.read_csv(tmp_path / "d.csv")
    stored = replicates(out).query("scenario == 1 and replicate == 7")["estimate"]
    np.testing.assert_allclose(stored, stats.linregress(data["x"], data["y"]).slope, rtol=1e-10)


@pytest.mark.parametrize(("scenario", "replicate"), [(0, 1), (3, 1), ("s123", 1), (1, 0), (1, 151)])
def test_replay_refuses_what_is_not_there(out, scenario, replicate):
    assert cli("replay", out, "--scenario", scenario, "--replicate", replicate).exit_code == 2


def test_a_failing_function_raises_in_replay_and_an_edit_fails_verify(tmp_path):
    file = write(tmp_path, study(methods={"mine": {"function": "mine.py:fit"}}, replicates=40), CODE)
    out = run(file, tmp_path / "out").path
    scenario, replicate = replicates(out).query("status == 'error'").iloc[-1][["scenario", "replicate"]]
    with pytest.raises(ZeroDivisionError, match="too large") as caught:
        replay(out, scenario, replicate)
    assert caught.traceback[-1].locals["data"].equals(replay(out, scenario, replicate, methods=[]).data)
    assert "too large" in cli("replay", out, "--scenario", scenario, "--replicate", replicate).stderr
    (tmp_path / "moved").mkdir()
    (tmp_path / "mine.py").unlink()
    assert "--study" in cli("verify", out).stderr
    moved = write(tmp_path / "moved", {}, CODE.replace("> 1", "> -1"))
    verdict = verify(out, study=moved.parent)
    assert not verdict and verdict.changes == ["mine.py:fit has changed"]


def test_a_function_from_python_must_be_given_again(tmp_path):
    document = study(
        methods={"mine": {"function": lambda data: {"slope": {"estimate": data.y[0]}}}}, replicates=5
    )
    run(document, tmp_path)
    with pytest.raises(InputError, match="study="):
        replay(tmp_path, 1, 1)
    found = replay(tmp_path, 1, 3, study=document)
    assert found.data["y"][0] == replicates(tmp_path)["estimate"][2]


def test_verify_matches_and_names_the_versions_that_differ(out, tmp_path):
    assert "bit for bit" in cli("verify", out).stdout
    copy = shutil.copytree(out, tmp_path / "copy")
    manifest = json.loads((copy / "manifest.json").read_text())
    manifest["versions"]["numpy"] = "1.0"
    (copy / "manifest.json").write_text(json.dumps(manifest))
    result = cli("verify", copy)
    assert result.exit_code == 0 and f"numpy 1.0, here {np.__version__}" in result.stdout


@pytest.mark.parametrize(("change", "status"), [(1e-10, 0), (1e-6, 1)])
def test_verify_holds_the_replicates_to_1e_8(out, tmp_path, change, status):
    copy = shutil.copytree(out, tmp_path / "copy")
    for path in list((copy / "replicates").iterdir()):
        piece = pieces.open_piece(path.read_bytes())
        path.unlink()
        tables = [piece.read_row_group(group) for group in range(piece.num_row_groups)]
        place = SCHEMA.get_field_index("se")
        altered = [each.set_column(place, "se", pc.multiply(each["se"], 1 + change)) for each in tables]
        add_piece(copy, pieces.encode(zip(pieces.layout_of(piece), altered, strict=True)))
    finish(copy, report=False)
    result = cli("verify", copy)
    assert (result.exit_code, "se is" in result.stdout) == (status, bool(status))


@pytest.mark.parametrize(
    ("name", "edit", "said"),
    [
        (
            "summary.csv",
            lambda t: t.assign(value=t.value + 0.001 * (t.measure == "coverage")),
            "coverage: value",
        ),
        ("summary.csv", lambda t: t[t.method != "boot"], "boot, slope, bias: this row is missing"),
        ("summary.csv", lambda t: t.assign(n=28 - t.n), "n is 20, but should be 8"),
        ("summary.csv", lambda t: t.assign(exact=t.value), "exact is"),
        ("summary.csv", lambda t: t.drop(columns="mcse"), "damaged"),
        ("comparisons.csv", lambda t: t.assign(mcse=t.mcse / 2), "mcse is"),
        ("comparisons.csv", lambda t: t.assign(reference="boot"), "this row is missing"),
    ],
)
def test_verify_notices_an_edited_table(out, tmp_path, name, edit, said):
    copy = shutil.copytree(out, tmp_path / "copy")
    edit(pd.read_csv(copy / name)).to_csv(copy / name, index=False)
    (fault,) = verify(copy, sample=1).faults
    assert fault.startswith(name) and said in fault


def test_verify_passes_tables_that_were_only_sorted(out, tmp_path):
    copy = shutil.copytree(out, tmp_path / "copy")
    pd.read_csv(copy / "summary.csv").sort_values("measure").to_csv(copy / "summary.csv", index=False)
    assert verify(copy, sample=1)

"""The server's guards, the command, and the exported file's size."""

import base64
import gzip
import http.client
import json
import os
import re
import signal
import subprocess
import sys

import psutil
import pytest
from click.testing import CliRunner

import simstudy
from simstudy.cli import main
from simstudy.explore import export
from simstudy.workflows.examples import TEACHING_ORDER

ASK = json.dumps({"what": "many", "methods": ["binomial"], "estimand": "survival", "count": 3})


def fetch(port, path="/fish", body=ASK, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    headers = {"Content-Type": "application/json"} | {
        name.replace("_", "-"): v for name, v in headers.items()
    }
    connection.request("POST" if body else "GET", path, body, headers)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


@pytest.fixture(scope="module")
def page():
    with simstudy.explore_study(port=0, framed=False) as started:
        yield started


@pytest.mark.skipif(
    sys.platform == "win32" and "WINEPREFIX" in os.environ, reason="Wine 8 does not list a process's sockets"
)
def test_it_listens_on_the_loopback_address_alone(page):
    own = [each.laddr for each in psutil.Process().net_connections() if each.status == psutil.CONN_LISTEN]
    assert [each.ip for each in own if each.port == page.port] == ["127.0.0.1"]


@pytest.mark.parametrize("body", [ASK, None])
def test_other_hosts_and_sites_are_refused(page, body):
    port = page.port
    for headers in [
        {"Host": f"other.example:{port}"},
        {"Host": f"127.0.0.1.other.example:{port}"},
        {"Host": f"other.example:{port}", "Origin": f"http://other.example:{port}"},
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Mode": "no-cors"},
    ]:
        assert fetch(port, body=body, **headers).status == 403, headers
    for host in (f"127.0.0.1:{port}", f"localhost:{port}"):
        response = fetch(port, body=body, Host=host, Origin=f"http://{host}")
        assert (response.status, response.headers["Content-Security-Policy"]) == (
            200,
            "frame-ancestors 'none'",
        )


def test_a_request_names_a_lesson_and_no_file(page):
    assert re.findall(r'<a href="/(\w+)"', fetch(page.port, "/", None).text) == list(TEACHING_ORDER)
    for path in ("/fish.yaml", "/..%2Fconfigs%2Ffish", "/published/morris", "/"):
        assert fetch(page.port, path).status == 404
    assert fetch(page.port, Content_Type="text/plain").status == 415
    for body in ("{", '{"what": "many", "study": "other.yaml"}', '{"what": "many", "count": 1e9}'):
        assert "error" in json.loads(fetch(page.port, body=body).text)
    assert json.loads(fetch(page.port).text)["counts"] == [3]


def test_a_notebook_gets_a_frame_at_an_address_of_its_own(configs):
    with simstudy.explore_study(configs / "fish.yaml", port=0) as page:
        path = page.url.removeprefix(f"http://127.0.0.1:{page.port}")
        assert f'<iframe src="{page.url}"' in page._repr_html_()
        assert (fetch(page.port, path).status, fetch(page.port, "/").status) == (200, 404)
        assert "Content-Security-Policy" not in fetch(page.port, path, None).headers
        with pytest.raises(simstudy.InputError, match="is taken"):
            simstudy.explore_study(configs / "fish.yaml", port=page.port)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM that a process can catch")
def test_the_command_serves_until_ctrl_c(configs):
    command = [
        sys.executable,
        "-m",
        "simstudy",
        "explore",
        configs / "fish.yaml",
        "--no-browser",
        "--port",
        "0",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = int(re.search(r"127.0.0.1:(\d+)/$", process.stdout.readline())[1])
            assert json.loads(fetch(port, "/").text)["counts"] == [3]
        finally:
            process.send_signal(signal.SIGTERM)
        assert (process.wait(20), process.stderr.read()) == (0, "")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--export", "a.html"], "--export takes a study"),
        (["absent.yaml"], "cannot be read"),
        (["fish.yaml", "--export", "fish.yaml"], "must end in .html"),
        (["fish.yaml", "--export", "absent/a.html"], "there is no folder"),
        (["fish.yaml", "--export", "a.html", "--set", "phi=2"], "p must be between 0 and 1"),
    ],
)
def test_a_wrong_command_writes_nothing(words, message, configs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fish.yaml").write_bytes((configs / "fish.yaml").read_bytes())
    result = CliRunner().invoke(main, ["explore", *words])
    assert (result.exit_code, message in result.output) == (2, True), result.output
    assert [each.name for each in tmp_path.iterdir()] == ["fish.yaml"]


def test_the_grid_of_an_export_keeps_the_studys_levels_where_it_can(asker):
    classroom = asker("fish").classroom
    roomy, tight, fixed = (
        export.grid_of(classroom, *each) for each in [(36, ()), (4, ()), (36, ("n", "phi"))]
    )
    assert {10, 30, 100} < {*roomy["n"]} and {0.05, 0.25, 0.5} < {*roomy["phi"]} and roomy["N"] == [10]
    assert len(roomy["n"]) * len(roomy["phi"]) == 36
    assert len(tight["n"]) * len(tight["phi"]) == 4 and 30 in tight["n"] and 0.25 in tight["phi"]
    assert fixed == {"n": [10, 30, 100], "N": [10], "phi": [0.05, 0.25, 0.5]}


def test_an_export_drops_settings_until_it_fits(tmp_path, monkeypatch):
    study = {
        "factors": {"n": 5, "mu": list(range(40))},
        "data": {"y": "normal(mu, 1)"},
        "estimands": {"centre": "mu"},
        "methods": {"m": {"estimates": {"centre": "mean(y)"}}},
    }
    empty = len(
        export.study_page(
            {"title": "", "aim": "", "notes": [], "questions": [], "columns": [], "seed": 1}
        ).encode()
    )
    monkeypatch.setattr(export, "MOST_BYTES", empty + 60_000)
    text = simstudy.export_page(study, tmp_path / "a.html").read_text(encoding="utf-8")
    entries = json.loads(re.search(r'id="packed">(.*?)</script>', text)[1])
    assert len(text.encode()) <= export.MOST_BYTES and 1 < len(entries) < 36
    held = json.loads(gzip.decompress(base64.b64decode(entries[0][1])))["estimands"]["centre"]
    assert (len(held["many"]["methods"]["m"]["estimates"]), len(held["samples"])) == (1000, 20)

"""Run the tests on Python for Windows, under Wine on Linux: `python dev.py wine`. Arguments go to pytest.

It needs wine, micromamba and GNU ld on PATH. The first call installs 1.5 GB in ~/.cache/simstudy/wine.
"""

import getpass
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path, PureWindowsPath

ROOT = Path(__file__).resolve().parents[1]
PREFIX = Path.home() / ".cache" / "simstudy" / "wine"
PYTHON, VERSION = PREFIX / "drive_c" / "Python", "3.12"
PACKAGES = PYTHON / "Lib" / "site-packages"
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.startswith("PYTHON")},
    "WINEPREFIX": str(PREFIX),
    "WINEPATH": r"C:\Python;C:\Python\Library\bin",
    "WINEDEBUG": "-all",
    # No dialogs; no drivers, with which opening a file takes ten times as long; and Microsoft's C library.
    "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe,winedevice.exe=;ucrtbase=n,b",
    "OPENBLAS_NUM_THREADS": "1",
    # Wine 8 can keep a killed process's sockets open. Dask then misses a worker only by its heartbeat, which
    # by default takes five to ten minutes.
    "DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "60s",
}
# Wine 8 lacks CopyFile2, the snapshot behind getppid, and the ProcessPrng that pydantic links to.
# And dask waits for the clock to stand still, which Wine's never does.
SITECUSTOMIZE = """\
import _winapi, functools, os, time

def getppid():
    import ctypes
    words = (ctypes.c_size_t * 6)()
    ctypes.windll.ntdll.NtQueryInformationProcess(ctypes.c_void_p(-1), 0, words, ctypes.sizeof(words), None)
    return words[5]

os.getppid = getppid
del _winapi.CopyFile2
time.time = functools.partial(lambda: time.time_ns() // 50_000 / 20_000)
"""
EXPORTS = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"


def run(*command):
    subprocess.run(command, check=True, cwd=PREFIX, env=ENVIRONMENT)


def wine(*arguments):
    """Through a pipe, since Python cannot start there with a file as its output."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["wine", *arguments], cwd=ROOT, env=ENVIRONMENT, **pipes) as process:
        while output := os.read(process.stdout.fileno(), 4096):
            os.write(1, output)
    return process.returncode


def requirements():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    named = [*project["dependencies"], *extras["dask"], *extras["test"]]
    windows_only = ["cffi", "colorama", "tzdata"]  # pip reads markers for the system that it runs on
    return [name for name in named if not name.startswith("simstudy")] + windows_only


def set_up():
    shutil.rmtree(PREFIX, ignore_errors=True)
    PREFIX.mkdir(parents=True)
    run("wine", "winecfg", "-v", "win10")
    temporary = Path("users", getpass.getuser(), "AppData", "Local", "Temp")  # where Windows has it
    (PREFIX / "drive_c" / temporary).mkdir(parents=True, exist_ok=True)
    for name in ("TEMP", "TMP"):
        run(
            "wine",
            "reg",
            "add",
            r"HKCU\Environment",
            "/f",
            "/v",
            name,
            "/d",
            str(PureWindowsPath("C:/", temporary)),
        )
    python = ["--platform=win-64", "--channel=conda-forge", f"python={VERSION}"]
    run("micromamba", "create", "--quiet", "--yes", "--prefix", PYTHON, *python)
    shutil.rmtree(PYTHON / "lib", ignore_errors=True)  # or Wine takes it for Lib
    (PYTHON / "DLLs" / "_wmi.pyd").unlink()  # Wine 8 cannot answer its queries
    wheels = ["--platform=win_amd64", f"--python-version={VERSION}", "--only-binary=:all:", "--no-compile"]
    run(sys.executable, "-m", "pip", "install", "--quiet", *wheels, "--target", PACKAGES, *requirements())
    (PREFIX / "exports.def").write_text(EXPORTS)
    run("ld", "-m", "i386pep", "--shared", "-e", "0", "-o", PYTHON / "bcryptprimitives.dll", "exports.def")


def mount_checkout():
    """As drive D. Through Wine's drive Z, libraries would find Linux's /sys and /proc."""
    for drive in ("d:", "z:"):
        (PREFIX / "dosdevices" / drive).unlink(missing_ok=True)
    (PREFIX / "dosdevices" / "d:").symlink_to(ROOT.parent)
    (PACKAGES / "simstudy.pth").write_text(f"D:/{ROOT.name}")


def main(arguments):
    if absent := [name for name in ("wine", "wineserver", "micromamba", "ld") if not shutil.which(name)]:
        sys.exit(f"This needs {', '.join(absent)} on PATH.")
    stamp, wanted = PREFIX / "installed", " ".join([VERSION, *requirements()])
    try:
        if not (stamp.exists() and stamp.read_text() == wanted):
            set_up()
            stamp.write_text(wanted)
        (PACKAGES / "sitecustomize.py").write_text(SITECUSTOMIZE)
        mount_checkout()
        return wine("python", "-m", "pytest", *arguments)
    finally:
        subprocess.call(["wineserver", "--kill"], env=ENVIRONMENT)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

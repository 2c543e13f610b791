"""`nox` runs the quick tests, and `nox --tags ci` the rest of CI. `nox --list` shows all."""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.sessions = ["tests"]

# The tests start many interpreters, which would each compile every dependency anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

ROOT = Path(__file__).parent
PYPROJECT = nox.project.load_toml(ROOT / "pyproject.toml")
TEST_TOOLS = nox.project.dependency_groups(PYPROJECT, "test")
LLM_SDKS = nox.project.dependency_groups(PYPROJECT, "llm")
BROWSER = nox.project.dependency_groups(PYPROJECT, "browser")
EVERYTHING = ".[postgres,async,console,llm,otel,plot]"
PYTHONS = ["3.11", "3.12", "3.13", "3.14", "3.15"]

SPEND = """
from budgetstore import BudgetStore, Grant
with BudgetStore("sqlite:///budget.db") as store:
    with store.spend(Grant("api", max_cost_per_invocation=5), "request") as hold:
        assert hold.commit(3).usage.realized == 3
"""


def _python(version: str) -> str:
    """pyenv's shim for a version fails unless that version is selected, so look past it."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    return str(max(pyenv.glob(f"versions/{version}.*/bin/python"), default=f"python{version}"))


def _find_memory_disk() -> str | None:
    """Linux's /dev/shm, where a commit waits for no disk, unless it is as small as Docker's."""
    folder = "/dev/shm"
    return folder if Path(folder).is_dir() and shutil.disk_usage(folder).free > 2e9 else None


def _pytest(session: nox.Session, *default_arguments: str) -> None:
    # One more worker than cores, so that no core idles while a test waits for a timeout.
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    command = ["pytest", f"--numprocesses={min(cores + 1, 6)}", "--dist=worksteal"]
    with tempfile.TemporaryDirectory(dir=_find_memory_disk(), ignore_cleanup_errors=True) as folder:
        Path(folder).chmod(0o711)  # root runs the servers as `nobody`, in folders within this one
        session.run(*command, *(session.posargs or default_arguments), env={"TMPDIR": folder})


def _pytest_with_group(session: nox.Session, group: str) -> None:
    """Run the folder of tests that is named after a dependency group.

    It runs in one process, as each worker would spend longer on imports than it saved.
    """
    packages = nox.project.dependency_groups(PYPROJECT, group)
    session.install("--editable", ".[postgres,async,llm]", "pytest", "pytest-timeout", *packages)
    session.run("pytest", f"tests/{group.replace('-', '_')}", *session.posargs)


@nox.session(tags=["ci"])
def lint(session: nox.Session) -> None:
    """ruff on all code, and import-linter on the source."""
    session.install("ruff", "import-linter>=2.6")
    session.run("lint-imports", "--no-cache")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")


@nox.session(tags=["ci"])
def types(session: nox.Session) -> None:
    """mypy --strict, on the source."""
    session.install("--editable", EVERYTHING, "mypy", *TEST_TOOLS, *LLM_SDKS)
    session.run("mypy")


@nox.session(tags=["ci"])
def docs(session: nox.Session) -> None:
    """The manual as a site in .site; a broken link fails it. `-- serve` shows it as you write."""
    session.install(*nox.project.dependency_groups(PYPROJECT, "docs"))
    session.run("mkdocs", *(session.posargs or ["build"]))


@nox.session
def tests(session: nox.Session) -> None:
    """Every feature, on both databases: the tests that are not marked `slow`."""
    session.install("--editable", EVERYTHING, *TEST_TOOLS, *LLM_SDKS)
    _pytest(session, "-m", "not slow")


@nox.session(tags=["ci"])
def slow(session: nox.Session) -> None:
    """The rest: every case on both databases, and every driver, kind of store and seed."""
    session.install("--editable", EVERYTHING, *TEST_TOOLS, *LLM_SDKS)
    _pytest(session, "-m", "slow and not exhaustive")


@nox.session(tags=["ci"])
def frameworks(session: nox.Session) -> None:
    """Each framework under `llm.instrument()`, against the loopback provider."""
    _pytest_with_group(session, "frameworks")


@nox.session(tags=["ci"])
def old_sdks(session: nox.Session) -> None:
    """Versions of the providers' SDKs that use httpx, and not httpx2."""
    _pytest_with_group(session, "old-sdks")


@nox.session(tags=["ci"])
def browser(session: nox.Session) -> None:
    """The console in Chromium, which must be on PATH, under FastAPI and Flask."""
    session.install("--editable", ".[postgres,async,console]", "pytest", "pytest-timeout", *BROWSER)
    session.run("pytest", "tests/console/browser", *session.posargs)


@nox.session
def screenshot(session: nox.Session) -> None:
    """Make the README's picture of the console again."""
    session.install("--editable", ".[console]", *BROWSER)
    session.run("python", "-m", "tests.console.browser.screenshot", "docs/console.png")


@nox.session(venv_backend="micromamba|mamba|conda")
def llama(session: nox.Session) -> None:
    """Our charges against the counts of llama.cpp's server, with a model from Hugging Face."""
    build = "=*=cpu*" if sys.platform == "linux" else ""  # the builds for a GPU are gigabytes
    session.conda_install(f"llama.cpp{build}", channel="conda-forge")
    _pytest_with_group(session, "llama")


@nox.session(tags=["ci"])
def lowest(session: nox.Session) -> None:
    """The quick tests, with the oldest of every dependency. `-- tests` runs every test."""
    project = PYPROJECT["project"]
    extras = [each for extra in project["optional-dependencies"].values() for each in extra]
    floors = (re.match(r"(.+)>=([\d.]+)", each) for each in project["dependencies"] + extras)
    pins = {f"{floor[1]}=={floor[2]}" for floor in floors if floor}
    pins.add("setuptools<81")  # the oldest OpenTelemetry instrumentation imports pkg_resources
    sdks = LLM_SDKS if session.posargs else ()
    session.install("--editable", EVERYTHING, *sorted(pins), *TEST_TOOLS, *sdks)
    of_our_own_rules = ("contract", "credits", "model", "properties")
    left_out = (*of_our_own_rules, "docs", "example_app", "faults", "llm", "plugin")
    _pytest(session, "-m", "not slow", *(f"--ignore=tests/{folder}" for folder in left_out))


@nox.session
@nox.parametrize("python", [_python(version) for version in PYTHONS], ids=PYTHONS)
def pythons(session: nox.Session) -> None:
    """Every variant of every test, on each Python that is installed."""
    session.install("--editable", EVERYTHING, *TEST_TOOLS, *LLM_SDKS)
    _pytest(session)


@nox.session(tags=["ci"])
def package(session: nox.Session) -> None:
    """An sdist, a wheel from it, and a git URL: each must migrate and spend from another folder."""
    folder = Path(session.create_tmp()).resolve()
    shutil.rmtree(folder)
    session.install("build")
    session.run("python", "-m", "build", "--outdir", folder, silent=True)
    sources = [str(next(folder.glob("*.whl")))]
    if (ROOT / ".git").exists():
        sources.append(f"git+{ROOT.as_uri()}")
    for number, source in enumerate(sources):
        clean = folder / f"clean-{number}"
        session.run("python", "-m", "venv", clean)
        scripts = clean / ("Scripts" if os.name == "nt" else "bin")
        with session.chdir(clean):
            session.run(scripts / "python", "-m", "pip", "install", "-q", source, external=True)
            session.run(
                scripts / "budgetstore", "migrate", "--url=sqlite:///budget.db", external=True
            )
            session.run(scripts / "python", "-c", SPEND, external=True)


@nox.session
def soak(session: nox.Session) -> None:
    """The fault tests, with 2,000 faults."""
    session.install("--editable", EVERYTHING, *TEST_TOOLS)
    session.run("pytest", "tests/faults", *session.posargs, env={"BUDGETSTORE_SOAK_FAULTS": "2000"})


@nox.session
def mutants(session: nox.Session) -> None:
    """mutmut, on the rules and the guard. `-- rules.limits.rolling` narrows it to a module."""
    session.install("--editable", EVERYTHING, "mutmut>=3.10", *TEST_TOOLS)
    session.run("python", "-m", "tests.support.mutable_copy", ".mutants")
    with session.chdir(".mutants"):
        session.run("mutmut", "run", *(f"budgetstore.{name}.*" for name in session.posargs))
        if not session.posargs:  # a narrowed run has listed its own
            session.run("mutmut", "results")


@nox.session
def citus(session: nox.Session) -> None:
    """The contract, races and cluster faults on Citus: BUDGETSTORE_TEST_CITUS_URL, or Docker."""
    session.install("--editable", EVERYTHING, *TEST_TOOLS)
    races = sorted(ROOT.glob("tests/concurrency/test_*_races.py"))
    operations = [f"tests/operations/test_{name}.py" for name in ("follow", "moving", "prune")]
    tests = session.posargs or [
        "tests/contract",
        *races,
        *operations,
        "tests/erasing",
        "tests/citus",
    ]
    session.run("pytest", "--citus", "--budgetstore-db=postgresql", *tests)


@nox.session(python=_python("3.13"))
def bench(session: nox.Session) -> None:
    """Every benchmark, or those named after `--`. The peers need Python 3.13."""
    session.install("--editable", EVERYTHING, *nox.project.dependency_groups(PYPROJECT, "bench"))
    session.run("python", "-m", "benchmarks", *session.posargs)

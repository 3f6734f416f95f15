import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32" or not shutil.which("make"), reason="needs make")


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def make(tmp_path):
    """In a checkout whose `.venv` is from Python 3.15. A stand-in Python only logs what it runs."""

    def python(version):
        return script(
            tmp_path / f"python3.{version}",
            f'''case $1 in
              -c) exec "{sys.executable}" -c "import sys; sys.version_info = (3, {version}, 0); $2";;
              *) echo "$@" >> log; [ $2 != venv ] || cp "$0" .venv/bin/python;;
            esac''',
        )

    for name in ("Makefile", "pyproject.toml", "requirements.txt", ".python-version"):
        shutil.copy(Path(__file__).parents[1] / name, tmp_path)
    (tmp_path / ".venv/bin").mkdir(parents=True)
    shutil.copy(python(15), tmp_path / ".venv/bin/python")
    return lambda version: subprocess.run(
        ["make", ".venv/.book", f"PYTHON={python(version)}"], cwd=tmp_path, capture_output=True, text=True
    )


@pytest.mark.parametrize("version", [13, 15])
def test_an_unsupported_python_is_named_before_anything_is_installed(make, tmp_path, version):
    done = make(version)
    assert done.returncode != 0
    assert "needs Python 3.14" in done.stderr
    assert not (tmp_path / "log").exists()


def test_the_environment_of_an_unsupported_python_is_replaced(make, tmp_path):
    assert make(14).returncode == 0
    assert (tmp_path / "log").read_text().startswith("-m venv --clear .venv\n")

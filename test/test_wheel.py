"""The package as pip builds it."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_holds_every_source_and_shipped_file_and_the_launch_files(tmp_path):
    litter = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "runs", "build", "docs")
    copy = shutil.copytree(ROOT, tmp_path / "copy", symlinks=True, ignore=litter)
    build = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--quiet"]
    subprocess.run([*build, copy], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        held = set(wheel.namelist())

    def files(folder):
        return [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]

    assert {str(path) for path in files(copy / "src") if "egg-info" not in str(path)} <= held
    assert {f"quad_il/config/{path}" for path in files(ROOT / "config")} <= held
    for path in ROOT.glob("launch/*.launch.py"):
        assert any(name.endswith(f"share/quad_il/launch/{path.name}") for name in held)

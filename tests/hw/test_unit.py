import os
import shutil
import subprocess
from pathlib import Path

import pytest

UNIT = Path(__file__).parents[2] / "systemd" / "veinlock.service"

pytestmark = pytest.mark.skipif(
    not shutil.which("systemd-analyze") and os.environ.get("CI") != "true", reason="systemd-analyze is not installed"
)


def analyze(*arguments):
    result = subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_exposure_is_at_most_2_5():
    analyze("security", "--offline=true", "--threshold=25", UNIT)


def test_every_setting_is_spelt_right(tmp_path):
    text = UNIT.read_text().replace("=/opt/veinlock/current/bin/", "=/bin/true ").replace("/bin/kill", "/bin/true")
    (tmp_path / UNIT.name).write_text(text)  # the programs must exist
    analyze("verify", "--recursive-errors=no", tmp_path / UNIT.name)

"""An output never replaces an input, and leaves no draft behind."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from upwell.files.atomic import check_output

from .helpers import frame

UPWELL = [sys.executable, "-c", "from upwell.cli.app import main; main()"]


def test_an_output_may_not_replace_standard_input_or_join_an_input_folder():
    frame().to_csv("in.csv")
    with Path("in.csv").open() as stream:
        command = [*UPWELL, "resample", "-", "-t", "y", "-o", "in.csv"]
        assert b"is the input" in subprocess.run(command, stdin=stream, capture_output=True).stderr
    with pytest.raises(ValueError, match="inside the input"):
        check_output(Path("out.parquet"), Path.cwd())


@pytest.mark.skipif(os.name != "posix", reason="only POSIX has hangups")
def test_a_hangup_leaves_no_draft():
    frame().to_csv("in.csv", index=False)
    job = subprocess.Popen(
        [*UPWELL, "resample", "in.csv", "-t", "y", "-o", "out.csv", "-s", "1=20000000"],
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    while job.poll() is None and not list(Path().glob(".upwell-*/*")):
        time.sleep(0.01)
    job.send_signal(signal.SIGHUP)
    assert job.wait() == 128 + signal.SIGHUP
    assert list(Path().iterdir()) == [Path("in.csv")]

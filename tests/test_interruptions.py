"""A signal, a full disk or a closed pipe leaves no partial output, and any earlier file whole."""

import os
import pty
import resource
import signal
import subprocess
import sys
import termios
from pathlib import Path

import numpy as np
import pytest

import poissoncodec as pc
from corpus import synthetic

COUNTS = synthetic.flat((512, 512), 20).counts
COMMANDS = ["encode a.npy old.pmdl -f --tile 128,128", "decode a.pmdl old.npy -f"]
EARLIER = {"old.pmdl": b"earlier", "old.npy": b"earlier"}
# Runs the command line, but waits to be interrupted once its work is under way.
STALLING = """
import signal, time
from poissoncodec import cli
from poissoncodec.base import progress
def stall(*args):
    print("under way", flush=True)
    time.sleep(60)
progress.Meter.advance = stall
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
cli.main()
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", COUNTS)
    pc.save("a.pmdl", COUNTS, tile=(128, 128))
    for name, content in EARLIER.items():
        Path(name).write_bytes(content)


def start(line, program=("-m", "poissoncodec"), **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen([sys.executable, *program, *line.split()], **options)


def outputs(pattern="*"):
    return {path.name: path.read_bytes() for path in Path().glob(pattern) if path.stem != "a"}


@pytest.mark.parametrize("line", COMMANDS)
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_signal(line, name):
    with start(line, ("-c", STALLING)) as process:
        assert process.stdout.readline() == b"under way\n"
        assert len(outputs()) == len(EARLIER) + 1
        process.send_signal(signal.Signals[name])
        said = process.communicate()[1].decode()
    assert process.returncode == -signal.Signals[name]
    if name == "SIGKILL":  # Nothing can tidy up after this one, so a hidden temporary file stays.
        assert outputs("[!.]*") == EARLIER
    else:
        assert outputs() == EARLIER and said == f"poissoncodec: stopped by {name}\n"


# Signals itself, twice, while one of zarr's threads is about to write a chunk. It dies only after that write.
WRITING_LATE = """
import os, signal, threading, time
from zarr.storage import _local
from poissoncodec import cli
put, complain, done = _local._put, cli.console.complain, threading.Event()
def late(path, *args, **options):
    if "c" not in path.parts:
        return put(path, *args, **options)
    for _ in range(2):
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(0.2)
    put(path, *args, **options)
    done.set()
_local._put = late
cli.console.complain = lambda message: done.wait(60) and complain(message)
cli.main()
"""


def test_a_signal_leaves_no_part_of_a_zarr_store():
    with start("decode a.pmdl b.zarr", ("-c", WRITING_LATE)) as process:
        said = process.communicate()[1]
    assert (process.returncode, said) == (-signal.SIGTERM, b"poissoncodec: stopped by SIGTERM\n")
    assert sorted(os.listdir()) == sorted(["a.npy", "a.pmdl", *EARLIER])


@pytest.mark.parametrize("line", COMMANDS)
def test_no_room_for_the_file(line):
    def shrink():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    with start(line, preexec_fn=shrink) as process:
        (said,) = process.communicate()[1].decode().splitlines()
    assert process.returncode == 1 and "File too large" in said and outputs() == EARLIER


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("line", ["encode a.npy -", "decode a.pmdl -", "info a.pmdl"])
def test_no_room_behind_standard_output(line):
    with open("/dev/full", "wb") as full, start(line, stdout=full) as process:
        (said,) = process.communicate()[1].decode().splitlines()
    assert process.returncode == 1 and "No space left" in said


@pytest.mark.parametrize("line", ["encode a.npy -", "decode a.pmdl -"])
def test_closed_pipe(line):
    with start(line) as process:
        process.stdout.read(10)
        process.stdout.close()
        said = process.stderr.read()
    assert (process.returncode, said, outputs()) == (1, b"", EARLIER)


def test_a_terminal_gets_progress_and_no_binary_data():
    eager = ("-c", "from poissoncodec import cli; cli.console.PATIENCE_SECONDS = 0; cli.main()")
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    with open(ours, "rb", 0) as screen, open(theirs, "wb") as terminal:
        assert start("encode a.npy -", stdout=terminal, stderr=terminal).wait() == 1
        assert b"terminal" in screen.read(4096)
        assert start("encode a.npy b.pmdl", eager, stdout=terminal, stderr=terminal).wait() == 0
        assert b"encoding" in screen.read(4096)

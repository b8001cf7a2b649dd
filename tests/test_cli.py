"""The commands give back what the library does, and say what they did."""

import csv
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

import poissoncodec as pc
from corpus import synthetic
from poissoncodec.cli.commands import decode

ROOT = Path(__file__).parents[1]
SAMPLES = sorted((ROOT / "corpus" / "samples").glob("*.npy"))
SHARED = sorted((ROOT.parent / "shared" / "corpus").glob("*.npz"))
MODELS = ["pyramid", "tree", "recursive"]
FRAME = synthetic.detector((96, 80)).counts


@pytest.fixture
def run(run):
    """The folder also holds FRAME, as a.npy and a.pmdl."""
    np.save("a.npy", FRAME)
    pc.save("a.pmdl", FRAME)
    return run


def process(line, given=b"", *python):
    command = [sys.executable, *python, "-m", "poissoncodec", *line.split()]
    return subprocess.run(command, input=given, capture_output=True, check=True)


@pytest.mark.parametrize("option", ["", "--best", "--model tree", "--model recursive"])
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_samples_round_trip(run, sample, option):
    said = run(f"encode {option}", sample, "b.pmdl").err.splitlines()[-1]
    assert f"{Path('b.pmdl').stat().st_size:,} bytes" in said
    assert f"{sample.stat().st_size:,} bytes to" in said
    assert f"ratio {sample.stat().st_size / Path('b.pmdl').stat().st_size:.2f}" in said
    assert "bits a cell" in said and "Mcell/s" in said
    run("verify b.pmdl --against", sample)
    run("decode b.pmdl")
    assert Path("b.npy").read_bytes() == sample.read_bytes()


@pytest.mark.parametrize("path", SHARED, ids=lambda path: path.stem)
def test_measured_arrays_round_trip(run, path):
    run("encode", path, "b.pmdl")
    run("decode b.pmdl")
    given, back = np.load(path)["counts"], np.load("b.npy")
    assert (given.shape, given.dtype) == (back.shape, back.dtype) and given.tobytes() == back.tobytes()


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,), (900, 1)])
def test_odd_shapes_pass_every_command(run, shape):
    np.save("b.npy", np.full(shape, 3, ">u2"))
    for line in ["encode b.npy", "info b.pmdl", "verify b.pmdl", "parse b.pmdl", "decode b.pmdl c.npy"]:
        run(line)
    assert Path("c.npy").read_bytes() == Path("b.npy").read_bytes()
    run("preview b.pmdl b.png", code=0 if shape and all(shape) else 1)


def test_pipes(run):
    given = Path("a.npy").read_bytes()
    coded = process("encode - -", given).stdout
    assert process("decode - -", coded).stdout == given
    assert json.loads(process("info - --json", coded).stdout)["shape"] == [96, 80]
    process("preview - sums.npy --sums --bytes 700", coded)
    assert np.array_equal(np.load("sums.npy"), pc.preview(coded[:700]).sums)


@pytest.mark.parametrize("line", ["--help", "info a.pmdl"])
def test_quick_commands_import_nothing_slow(run, line):
    imported = {
        row.split("|")[-1].strip() for row in process(line, b"", "-Ximporttime").stderr.decode().split("\n")
    }
    assert "click" in imported and not imported & {"numba", "matplotlib", "astropy", "h5py", "pandas", "tqdm"}


@pytest.mark.parametrize("region", ["7", "7,10:20", "-1,-1", "::-3,5::7", "90:200,::-1", "5:5", ":,70:3:-11"])
def test_region(run, monkeypatch, region):
    monkeypatch.setattr(decode, "BLOCK_CELLS", 512)
    run("encode a.npy b.pmdl --tile 16,16")
    run("decode b.pmdl b.npy --region", region)
    assert np.array_equal(np.load("b.npy"), eval(f"FRAME[{region}]"))


def test_salvage_returns_the_rest_with_a_mask(run):
    data = bytearray(pc.encode(FRAME, tile=(16, 16)))
    data[len(data) * 2 // 3] ^= 4
    Path("b.pmdl").write_bytes(data)
    assert "tile" in run("verify b.pmdl", code=1).err
    run("decode b.pmdl", code=1)
    assert not Path("b.npy").exists()
    assert "256 of 7,680 cells" in run("decode b.pmdl --salvage", code=4).err
    lost = np.load("b.lost.npy")
    assert lost.sum() == 256 and np.array_equal(np.load("b.npy"), np.where(lost, 0, FRAME))


def test_frames_become_a_stack(run):
    np.save("b.npy", FRAME[::-1])
    run("encode a.npy b.npy stack.pmdl")
    run("verify stack.pmdl --against a.npy --against b.npy")
    assert np.array_equal(pc.load("stack.pmdl"), [FRAME, FRAME[::-1]])


def test_encode_says_what_it_stored_and_what_not(run):
    np.savez("b.npz", dark=FRAME * 0, light=FRAME)
    assert "--select" in run("encode b.npz", code=1).err
    said = run("encode b.npz --select light").err
    assert "read light" in said and "left out: dark" in said and f"{(FRAME == -1).sum()} of -1" in said
    for line in ["encode b.npz -qf", "verify b.pmdl --against b.npz -q"]:
        (said,) = run(f"{line} --select light").err.splitlines()
        assert "left out: dark" in said and "poissoncodec pack" in said
    assert "the array equals light in b.npz" in run("verify b.pmdl --against b.npz --select light").err
    assert run("encode a.npy -qf").err == ""


def test_a_wildcard_of_frames(run):
    for number in (1, 2, 10):
        np.save(f"f{number}.npy", FRAME + number)
    assert "by number" in run("encode f1.npy f10.npy f2.npy b.pmdl").err
    assert np.array_equal(pc.load("b.pmdl"), [FRAME + 1, FRAME + 2, FRAME + 10])
    assert "the 3 files" in run("verify b.pmdl --against f1.npy f10.npy f2.npy").err
    run("verify --against f1.npy f2.npy f10.npy b.pmdl")
    run("verify b.pmdl --against f2.npy f1.npy f10.npy", code=1)
    run("verify b.pmdl a.pmdl", code=2)


@pytest.mark.parametrize("force", ["", "-f"])
@pytest.mark.parametrize(
    "names", ["scan.000 scan.001 scan.002", "scan.000 scan.001", "s1 s2", "a b notes.txt"]
)
def test_the_last_frame_is_never_taken_for_the_output(run, names, force):
    frame = Path("a.npy").read_bytes()
    for name in names.split():
        Path(name).write_bytes(frame)
    assert "-f" not in run(f"encode {force} {names}", code=2).err
    assert Path(names.split()[-1]).read_bytes() == frame


def test_several_inputs_replace_an_earlier_output_of_any_name(run):
    Path("a.pmdl").rename("stack")
    run("encode -f a.npy a.npy stack")
    assert pc.info("stack").shape == (2, 96, 80)


def test_marks_option(run):
    run("encode a.npy b.pmdl --marks -1,-2,7")
    assert pc.info("b.pmdl").marks["7"] == (FRAME == 7).sum()
    assert "not counts" in run("encode a.npy c.pmdl --marks none").err


def test_metadata_travels_and_stays_text(run):
    own = {"sample": "kelp\x1b[2J", "runs": [1, 2]}
    Path("own.json").write_text(json.dumps(own))
    run("encode a.npy b.pmdl --metadata own.json")
    assert json.loads(run("info b.pmdl --json").out)["metadata"] == own
    shown = run("info b.pmdl").out
    assert "sample: kelp\\x1b[2J" in shown and "\x1b" not in shown


@pytest.mark.parametrize("model", MODELS)
def test_the_books_add_up_to_the_file(run, model):
    run(f"encode a.npy b.pmdl --model {model}")
    books = json.loads(run("verify b.pmdl --json").out)
    bits = 8 * Path("b.pmdl").stat().st_size
    assert sum(measured for _, measured in books["lines"].values()) == pytest.approx(bits)
    table = run("verify b.pmdl").out
    assert all(line in table for line in books["lines"]) and table.endswith(f"{bits:,.1f}\n")


def test_unbalanced_books_have_their_own_exit_code(run, monkeypatch):
    unbalanced = replace(pc.verify("a.pmdl"), balanced=False)
    monkeypatch.setattr(pc, "verify", lambda *args, **options: unbalanced)
    assert "data are intact" in run("verify a.pmdl", code=3).err


def test_info_names_prefixes_that_preview_each_level(run):
    levels = json.loads(run("info a.pmdl --json").out)["levels"]
    assert len(levels) > 1
    for level in levels:
        said = run("preview a.pmdl b.npy -f --sums --bytes", level["bytes_needed"]).err
        assert f"level {level['level']}," in said and np.load("b.npy").sum() == FRAME[FRAME > 0].sum()


@pytest.mark.parametrize("source", ["a.npy", "a.pmdl"])
def test_parse_writes_the_table_the_intensity_and_the_labels(run, source):
    parse = pc.parse(FRAME if source == "a.npy" else source)
    printed = run(f"parse {source}")
    rows = list(csv.DictReader(printed.out.splitlines()))
    assert parse.model in printed.err
    assert [int(row["stop_1"]) for row in rows] == parse.regions["stop"][:, 1].tolist()
    assert sum(int(row["count"]) for row in rows) == FRAME[FRAME > 0].sum()
    run(f"parse {source} b.npy")
    run(f"parse {source} c.npy --labels")
    assert np.array_equal(np.load("b.npy"), parse.intensity(), equal_nan=True)
    assert np.array_equal(np.load("c.npy"), parse.labels())


def test_parse_says_when_tile_edges_are_region_edges(run):
    run("encode a.npy b.pmdl --tile 32,32")
    assert "tiles" in run("parse b.pmdl").err
    again = run("parse b.pmdl --model recursive")
    assert "tiles" not in again.err and again.out == run("parse a.npy").out


def test_parse_takes_an_exposure(run):
    exposure = np.repeat([1.0, 0.5], 200)
    np.save("exposure.npy", exposure)
    np.save("b.npy", synthetic.draw(50 * exposure).counts)
    assert "2 regions" in run("parse b.npy").err
    assert "1 region," in run("parse b.npy --exposure exposure.npy").err


def test_parse_takes_a_table_s_exposure_column_row_by_row(run):
    exposure = np.repeat([1.0, 0.25], 10)
    counts = fits.Column("COUNTS", "20J", array=np.outer(400 * exposure, np.ones(20)))
    fits.BinTableHDU.from_columns([counts, fits.Column("EXPOSURE", "E", array=exposure)]).writeto("b.pha")
    run("encode b.pha")
    for source in ("b.pha", "b.pmdl"):
        printed = run(f"parse {source} --exposure b.pha")
        assert "exposure: 1/EXPOSURE" in printed.err
        assert [float(row["rate"]) for row in csv.DictReader(printed.out.splitlines())] == [400]


def test_parse_does_not_guess_an_exposure(run):
    fits.BinTableHDU.from_columns([fits.Column("COUNTS", "80J", array=FRAME)]).writeto("b.pha")
    assert "--exposure-select" in run("parse a.npy --exposure b.pha", code=1).err
    assert "both" in run("parse a.npy --exposure ./a.npy", code=1).err
    np.savez("b.npz", frame=FRAME, seconds=np.full(80, 0.5))
    assert "--exposure-select" in run("parse a.npy --exposure b.npz", code=1).err
    assert "exposure: seconds" in run("parse a.npy --exposure b.npz --exposure-select seconds").err


def test_limits_move_both_ways(run):
    assert "--limit" in run("decode a.pmdl b.npy --limit cells=100", code=1).err
    np.save("deep.npy", np.ones((1,) * 40, np.uint8))
    run("encode deep.npy", code=1)
    run("encode deep.npy --limit axes=40")
    run("info deep.pmdl", code=1)
    run("info deep.pmdl --limit axes=40")


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("encode a.npy", 1, "use -f"),
        ("encode -f a.npy a.npy", 1, "same file"),
        ("encode -f a.npy soft.pmdl", 1, "same file"),
        ("encode -f a.npy hard.pmdl", 1, "same file"),
        ("decode -f a.pmdl ./a.pmdl", 1, "same file"),
        ("encode -f a.npy half.npy", 2, "looks like an input"),
        ("encode -f a.npy a.tif", 2, "looks like an input"),
        ("encode a.pmdl b.pmdl", 1, "a .pmdl file already"),
        ("encode memory://a.npy b.pmdl", 1, "is a URL"),
        ("denoise memory://a.pmdl b.npy", 1, "is a URL"),
        ("decode a.pmdl folder", 1, "is a folder"),
        ("encode -f a.npy fifo", 1, "not a regular file"),
        ("encode a.npy nowhere/b.pmdl", 1, "folder"),
        ("encode missing.npy", 1, "No such file"),
        ("encode half.npy", 1, "0.5"),
        ("encode pickle.npy", 1, "object"),
        ("encode a.npy b.pmdl --metadata a.npy", 1, "not JSON"),
        ("encode a.npy b.pmdl --tile big", 2, "--tile"),
        ("decode missing.pmdl", 1, "No such file"),
        ("decode a.npy b.npy", 1, "not a"),
        ("decode cut.pmdl", 1, "bytes"),
        ("decode a.pmdl b.jpg", 1, ".npy"),
        ("decode a.pmdl b.npy --region 96", 1, "out of range"),
        ("decode a.pmdl b.npy --region ::0", 2, "--region"),
        ("decode a.pmdl b.npy --limit speed=1", 2, "cells"),
        ("preview a.pmdl b.png --bytes 3", 1, "bytes"),
        ("preview a.pmdl b.png --axes 0,2", 1, "--axes"),
        ("preview a.pmdl b.doc", 1, ".png"),
        ("verify a.pmdl --against other.npy", 1, "cell"),
    ],
)
def test_a_refusal_is_one_line_and_changes_nothing(run, line, code, cause):
    Path("soft.pmdl").symlink_to("a.npy")
    Path("hard.pmdl").hardlink_to("a.npy")
    Path("cut.pmdl").write_bytes(Path("a.pmdl").read_bytes()[:-9])
    Path("a.tif").write_text("the same frame")
    Path("folder").mkdir()
    os.mkfifo("fifo")
    np.save("half.npy", [1, 0.5])
    np.save("other.npy", FRAME[::-1])
    np.save("pickle.npy", np.array([{}]))
    before = {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}
    (said,) = run(line, code=code).err.splitlines()
    assert cause in said
    assert {path: path.is_file() and path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(("stream", "line"), [("stdin", "encode - b.pmdl"), ("stdout", "encode a.npy -")])
def test_a_closed_pipe_is_named(run, monkeypatch, stream, line):
    with monkeypatch.context() as closed:
        closed.setattr(sys, stream, None)
        assert "is closed" in run(line, code=1).err


def test_only_a_store_is_replaced_by_one(run):
    run("encode a.npy b.pmdl")
    Path("notes.zarr").mkdir()
    Path("notes.zarr/log.txt").write_text("kept")
    assert "other files" in run("decode -f b.pmdl notes.zarr", code=1).err
    assert Path("notes.zarr/log.txt").read_text() == "kept"


def test_encoding_to_a_file_needs_no_standard_output(run, monkeypatch):
    with monkeypatch.context() as closed:
        closed.setattr(sys, "stdout", None)
        run("encode a.npy b.pmdl")
    np.testing.assert_array_equal(pc.load("b.pmdl"), FRAME)

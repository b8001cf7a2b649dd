"""A URL is read by ranges, and a poor server gives the right values or a clear error."""

import contextlib
import pickle
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import numpy as np
import pytest

import poissoncodec as pc
from poissoncodec import cli
from poissoncodec.container import remote
from tests.support import assert_same, scene


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        body, server = self.answer(), self.server
        server.requests += 1
        if len(body) > 1 and server.drops:
            server.drops -= 1
            body, self.close_connection = body[: len(body) // 2], True
        server.sent += len(body)
        self.wfile.write(body)

    def answer(self):
        server, status, headers = self.server, self.server.status, {}
        if server.token != self.headers["Token"]:
            status = 403
        body = server.data if status == 200 else b""
        if body and server.ranges == "yes" and self.headers["Range"]:
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            headers["Content-Range"] = f"bytes {first}-{last}/{len(body)}"
            status, body = 206, body[first + server.skew : last + 1 + server.skew]
        if server.ranges == "none":
            headers["Accept-Ranges"] = "none"
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def handle(self):
        with contextlib.suppress(ConnectionError):  # A client may hang up on a body that it does not want.
            super().handle()

    def log_message(self, *message):
        pass


@contextlib.contextmanager
def serving(data, **traits):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        usual = {"ranges": "yes", "status": 200, "token": None, "drops": 0, "skew": 0}
        vars(server).update(usual | traits, data=data, sent=0, requests=0)
        server.url = f"http://127.0.0.1:{server.server_port}/stack.pmdl"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


SMALL = scene((12, 40, 40), marks=True)


@pytest.fixture(scope="module")
def small():
    return pc.encode(SMALL, tile=(2, None, None))


@pytest.fixture(scope="module")
def stack():
    # The 63 tiles of 32 frames that 2000 x 256 x 256 gets by default, with smaller frames.
    counts = np.random.default_rng(0).poisson(10, (2000, 64, 64)).astype(np.uint8)
    return counts, pc.encode(counts, tile=(32, None, None))


@pytest.mark.parametrize("as_file", [False, True])
def test_one_frame_fetches_little(stack, as_file):
    counts, data = stack
    with serving(data) as server, fsspec.open(server.url) as file:
        assert_same(pc.open(file if as_file else server.url)[1234], counts[1234])
        assert server.sent <= 0.03 * len(data) and server.requests <= 30
        assert not file.closed


def test_a_preview_fetches_its_prefix(stack):
    _, data = stack
    with serving(data) as server:
        view = pc.preview(server.url, max_bytes=50_000)
        assert_same(view.sums, pc.preview(data[:50_000]).sums)
        assert server.sent <= 50_000 + 2 * remote.LEAST_BYTES and server.requests <= 30


def test_info_fetches_only_the_coarse_levels(stack, small):
    _, data = stack
    with serving(data) as server:
        levels, every = pc.info(server.url).levels, pc.info(data).levels
        assert 2 < len(levels) < len(every) and levels == [*every[: len(levels) - 1], every[-1]]
        assert server.sent <= 0.1 * len(data)
    with serving(small) as server:
        assert pc.info(server.url) == pc.info(small)


def test_commands_take_a_url(stack, tmp_path, monkeypatch, capsys):
    counts, data = stack
    monkeypatch.chdir(tmp_path)
    with serving(data) as server:
        assert cli.run(["decode", f"{server.url}?token=secret", "--region", "1234"]) == 0
        assert_same(np.load("stack.npy"), counts[1234])
        assert server.sent <= 0.03 * len(data)
        assert cli.run(["preview", server.url, "sums.npy", "--sums", "--bytes", "20k"]) == 0
        assert_same(np.load("sums.npy"), pc.preview(data[:20_000]).sums)
        assert cli.run(["info", server.url]) == 0 and "2000x64x64" in capsys.readouterr().out
        server.drops = 999
        assert cli.run(["decode", f"{server.url}?token=secret", "lost.npy"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "transfer failed" in line and "secret" not in line and not (tmp_path / "lost.npy").exists()


def test_an_output_does_not_replace_the_file_that_a_url_names(small, tmp_path):
    (path := tmp_path / "stack.npy").write_bytes(small)
    assert cli.run(["decode", path.as_uri(), str(path), "-f"]) == 1 and path.read_bytes() == small


def test_a_whole_file_is_fetched_about_once(stack):
    counts, data = stack
    with serving(data) as server:
        assert_same(pc.load(server.url, 1), counts)
        assert server.sent <= 1.1 * len(data)


@pytest.mark.parametrize("ranges", ["no", "none"])
def test_a_server_without_ranges_is_read_as_a_pipe(small, ranges):
    with serving(small, ranges=ranges) as server:
        assert_same(pc.open(server.url)[7], SMALL[7])
        server.token = "secret"
        with fsspec.filesystem("http").open(server.url, headers={"Token": "secret"}) as file:
            assert_same(pc.load(file), SMALL)
            assert_same(pc.open(file)[7], SMALL[7])


def test_a_dropped_connection_is_tried_again(small):
    with serving(small, drops=2) as server:
        assert_same(pc.load(server.url), SMALL)


@pytest.mark.parametrize("ranges", ["yes", "no"])
@pytest.mark.parametrize("read", [pc.load, pc.preview, pc.salvage])
def test_a_failed_transfer_is_not_taken_for_a_cut_file(small, read, ranges):
    with serving(small, ranges=ranges, drops=999) as server, pytest.raises(OSError, match="transfer failed"):
        read(server.url)


def test_wrong_ranges_are_noticed(small):
    with serving(small) as server, pc.open(server.url) as reader:
        server.skew = 1
        with pytest.raises(pc.CorruptError):
            reader[7]


@pytest.mark.parametrize(("status", "words"), [(404, "No such file"), (403, "403 Forbidden")])
def test_a_refusal_is_named_and_secrets_are_not(small, status, words):
    with serving(small, status=status) as server, pytest.raises(OSError, match=words) as refusal:
        pc.open(server.url.replace("://", "://user:secret@") + "?token=secret")
    assert server.url in str(refusal.value) and "secret" not in str(refusal.value)


def test_an_unknown_scheme_is_refused():
    with pytest.raises(pc.PmdlError, match="nonesuch"):
        pc.open("nonesuch://stack.pmdl")


def test_a_reader_of_a_url_can_be_pickled(small):
    with serving(small) as server, fsspec.open(server.url) as file:
        for origin in (server.url, file):
            assert_same(pickle.loads(pickle.dumps(pc.open(origin)))[7], SMALL[7])


def test_other_file_systems_and_chosen_caches(small, tmp_path):
    (path := tmp_path / "stack.pmdl").write_bytes(small)
    assert_same(pc.load(path.as_uri()), SMALL)
    with serving(small) as server, fsspec.filesystem("http").open(server.url, cache_type="all") as file:
        requests = server.requests
        assert_same(pc.load(file), SMALL)
        assert server.requests == requests

import random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from onboard.link.ftp import client as ftp
from onboard.link.ftp.packets import Opcode, crc32
from onboard.link.jobs import CancelledError
from tests.support.parameter_bench import Bench, Server

DATA = random.Random(1).getrandbits(8 * 6000).to_bytes(6000, "little")
sizes = st.one_of(st.sampled_from([1, 238, 239, 240, 478]), st.integers(1, len(DATA)))
radios = st.fixed_dictionaries(
    {"loss": st.sampled_from([0, 0.1, 0.3]), "seed": st.integers(0, 999), "disorder": st.sampled_from([0, 0.15])}
)


@settings(max_examples=40)
@given(sizes, radios)
@example(1, {"loss": 0, "seed": 97, "disorder": 0.15})
@example(3803, {"loss": 0, "seed": 192, "disorder": 0.15})
@example(5575, {"loss": 0.3, "seed": 543, "disorder": 0.15})
def test_a_file_written_and_read_back_is_whole_on_any_radio(size, radio):
    server = Server({})
    bench = Bench(server, **radio)
    bench.run(lambda channel: ftp.write_file(channel, "a", DATA[:size]))
    assert server.files["a"] == DATA[:size]
    assert bench.run(lambda channel: ftp.file_crc32(channel, "a")) == crc32(DATA[:size])
    assert bench.run(lambda channel: ftp.read_file(channel, "a")) == DATA[:size]


@settings(max_examples=30)
@given(st.integers(2, 80), st.integers(1, 37), radios)
def test_blocks_end_in_the_zeros_that_are_not_sent_and_each_covers_a_whole_item(items, zeros, radio):
    data = b"".join(bytes(zeros) + bytes([1 + item]) * (38 - zeros) for item in range(items))
    server, blocks = Server({}), {}
    serve = server._serve

    def note_block(request, now_s):
        if request.opcode == Opcode.WRITE:
            blocks[request.offset] = request.data
        return serve(request, now_s)

    server._serve = note_block
    Bench(server, **radio).run(lambda channel: ftp.write_file(channel, "a", data))
    assert server.files["a"] == data
    assert min(map(len, blocks.values())) >= 2 * 38
    long_blocks = [blocks[offset] for offset in sorted(blocks)[:-1] if len(blocks[offset]) > 3 * 38]
    assert zeros < 8 or all(block.endswith(bytes(zeros // 2)) for block in long_blocks)


def test_the_checksum_starts_at_zero_and_is_not_inverted():
    assert crc32(b"\0\0\0") == 0
    assert crc32(b"\x01") == 0x77073096


@pytest.mark.parametrize("loss", [0, 0.3])
def test_a_download_never_overflows_the_radio(loss):
    bench = Bench(Server({"a": DATA * 3}), loss, telemetry_bytes_per_s=500)
    assert bench.run(lambda channel: ftp.read_file(channel, "a")) == DATA * 3
    assert bench.overflows == 0


@pytest.mark.parametrize(("files", "reason"), [(None, "does not answer"), ({}, "file not found")])
def test_no_server_or_no_file_is_told_apart_from_a_failed_transfer(files, reason):
    with pytest.raises(ftp.FtpUnavailableError, match=reason):
        Bench(Server(files)).run(lambda channel: ftp.read_file(channel, "a"))


def test_a_file_past_the_limit_is_refused():
    with pytest.raises(ftp.FtpError, match="limit"):
        Bench(Server({"a": DATA})).run(lambda channel: ftp.read_file(channel, "a", limit_bytes=1000))


def test_another_stations_abandoned_session_is_waited_out():
    server = Server({"a": DATA})
    server.open_path, server.open_session = "a", 3
    assert Bench(server).run(lambda channel: ftp.read_file(channel, "a")) == DATA


def test_a_transfer_outlasts_an_outage_and_fails_on_a_dead_link():
    bench = Bench(Server({}))
    job = bench.endpoint.run("write", lambda channel: ftp.write_file(channel, "a", DATA))
    for until_s, loss in ((1, 1), (7, 0), (8.5, 1)):
        bench.advance(lambda until_s=until_s: bench.now_s > until_s)
        bench.loss = loss
    assert job.progress.fraction > 0.5
    bench.advance(lambda: job.done)
    with pytest.raises(ftp.FtpError, match="no progress"):
        job.result()
    bench.loss = 0
    bench.run(lambda channel: ftp.write_file(channel, "a", DATA))
    assert bench.server.files["a"] == DATA


def test_a_cancelled_transfer_closes_its_file():
    bench = Bench(Server({"a": DATA}))
    job = bench.endpoint.run("read", lambda channel: ftp.read_file(channel, "a"))
    bench.advance(lambda: bench.now_s > 1)
    job.cancel()
    bench.advance(lambda: bench.now_s > 2)
    assert isinstance(job.future.exception(), CancelledError)
    assert bench.server.open_path is None

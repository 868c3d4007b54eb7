import contextlib
import socket
import threading
import time

import av
import numpy as np
import pytest

from app.link.status import LinkStatus
from app.video import sources
from app.video.picture import PictureDecoder
from app.video.receiver import VideoReceiver
from app.video.recording import VideoRecording, videos_beside
from onboard.errors import EmberwingError
from onboard.video.encoder import VideoEncoder
from onboard.video.overlay import Box, Overlay
from onboard.video.rtp import Depacketizer, Packetizer, join_nals
from onboard.video.sender import VideoSender
from onboard.video.writer import VideoWriter
from tests.support.waiting import wait_for


def scene(number):
    """A white square that moves, and its box."""
    image = np.full((240, 320, 3), 40, np.uint8)
    left = 2 * number
    image[100:140, left : left + 40] = 255
    return image, [Box("square", 0.9, (left, 100, left + 40, 140), float(number), 1)]


def box_fits(picture):
    columns = np.flatnonzero(picture.to_bgr()[120, :, 1] > 150)
    left, _, right, _ = picture.overlay.boxes[0].box
    return (columns[0], columns[-1] + 1) == (left, right)


def test_boxes_arrive_on_their_own_frame_and_are_recorded(tmp_path):
    log = tmp_path / "flight.tlog"
    link = LinkStatus(recording=str(log), wall_offset_s=1000.0)
    with contextlib.closing(VideoReceiver("udp://127.0.0.1:0", link=lambda: link)) as receiver:
        with contextlib.closing(VideoSender(receiver.source.url)) as sender:
            for number in range(25):
                image, boxes = scene(number)
                sender.send(image, Overlay(boxes, number / 20))
                wait_for(lambda count=number: receiver.received > count)
                assert box_fits(receiver.latest)
        last_s = receiver.latest.at_s
    (video,) = videos_beside(log)
    with VideoRecording(video) as recording:
        pictures = list(recording.pictures())
        assert len(pictures) >= 24
        assert all(map(box_fits, pictures))
        assert recording.start_unix_s + pictures[-1].at_s == pytest.approx(last_s + 1000, abs=0.5)


def test_seeking_finds_the_exact_frame_either_way(tmp_path):
    writer, encoder = VideoWriter(tmp_path / "clip.ts", 50.0, 1e9), VideoEncoder()
    for number in range(120):
        image, boxes = scene(number)
        nals, is_keyframe = encoder.encode(image, Overlay(boxes, autopilot_s=7 + number / 20))
        writer.write(join_nals(nals), 50 + number / 20, is_keyframe)
    writer.close()
    with VideoRecording(tmp_path / "clip.ts") as recording:
        assert recording.start_autopilot_s == pytest.approx(7)
        for number in (100, 3, 4, 5, 119, 0, 59, 58):
            picture = recording.picture_at(number / 20 + 0.01)
            assert picture.overlay.boxes[0].range_m == number
            assert box_fits(picture)
        assert recording.picture_at(60) is None


def test_the_picture_is_whole_again_half_a_second_after_loss():
    encoder, packetizer, depacketizer, decoder = VideoEncoder(), Packetizer(), Depacketizer(), PictureDecoder()
    pictures = {}
    for number in range(40):
        image, boxes = scene(number)
        packets = packetizer.packets(encoder.encode(image, Overlay(boxes))[0], number / 20)
        for packet in [] if 8 <= number <= 20 else packets:
            for unit in depacketizer.feed(packet):
                pictures.update({picture.at_s: picture for picture in decoder.decode(unit, number)})
    assert all(box_fits(pictures[number]) for number in range(30, 40))


def stream_noise(url, form, stop):
    """FFmpeg's own sender, as an ordinary camera."""
    with av.open(url, "w", format=form) as output:
        stream = output.add_stream("libx264", rate=30, options={"tune": "zerolatency", "g": "10"})
        stream.width, stream.height = 160, 120
        random = np.random.default_rng(0)
        while not stop.wait(0.03):
            frame = av.VideoFrame.from_ndarray(random.integers(0, 255, (120, 160, 3), np.uint8), format="bgr24")
            output.mux(stream.encode(frame))


@contextlib.contextmanager
def running(function, *arguments):
    stop = threading.Event()
    thread = threading.Thread(target=function, args=(*arguments, stop), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(10)


def test_an_ordinary_rtp_camera_plays():
    with (
        contextlib.closing(VideoReceiver("rtp://127.0.0.1:0")) as receiver,
        running(stream_noise, f"rtp://127.0.0.1:{receiver.source.port}?rtcpport={receiver.source.port}", "rtp"),
    ):
        wait_for(lambda: receiver.received > 5)
        assert (receiver.latest.frame.width, receiver.latest.overlay) == (160, None)


def serve_rtsp(listener, stop):
    client = listener.accept()[0]
    with client, client.makefile("rb") as requests:
        method = None
        while method != "PLAY":
            lines = list(iter(lambda: requests.readline().decode().strip(), ""))
            method, headers = lines[0].split()[0], dict(line.split(": ", 1) for line in lines[1:])
            reply, body = f"RTSP/1.0 200 OK\r\nCSeq: {headers['CSeq']}\r\nSession: 1\r\n", ""
            if method == "DESCRIBE":
                body = "v=0\r\nc=IN IP4 127.0.0.1\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
            elif method == "SETUP":
                port = int(headers["Transport"].split("client_port=")[1].split("-")[0])
                reply += f"Transport: {headers['Transport']}\r\n"
            client.sendall(f"{reply}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        stream_noise(f"rtp://127.0.0.1:{port}", "rtp", stop)


def test_an_rtsp_camera_plays_and_its_password_stays_hidden():
    with socket.create_server(("127.0.0.1", 0)) as listener, running(serve_rtsp, listener):
        url = f"rtsp://user:secret@127.0.0.1:{listener.getsockname()[1]}/live"
        with contextlib.closing(VideoReceiver(url)) as receiver:
            wait_for(lambda: receiver.received > 5)
            assert receiver.latest.frame.width == 160
            assert "secret" not in receiver.source.url


def test_a_busy_port_and_a_bad_address_are_named():
    with (
        contextlib.closing(VideoReceiver("udp://127.0.0.1:0")) as first,
        contextlib.closing(VideoReceiver(first.source.url)) as second,
    ):
        assert "in use" in second.problem
    with pytest.raises(EmberwingError, match="not a video address"):
        VideoReceiver("ftp://somewhere")


def test_a_second_sender_waits_until_the_first_is_silent(monkeypatch):
    monkeypatch.setattr("app.video.receiver._SENDER_GONE_S", 1000)
    with contextlib.ExitStack() as stack:
        receiver = stack.enter_context(contextlib.closing(VideoReceiver("udp://127.0.0.1:0")))
        ours, other = (stack.enter_context(contextlib.closing(VideoSender(receiver.source.url))) for _ in range(2))
        for number in range(12):
            ours.send(scene(number)[0], Overlay(scene(number)[1], number / 20, None, "ours", (1, -2, 3.141)))
            wait_for(lambda count=number: receiver.received > count)
            assert receiver.latest.overlay[3:5] == ("ours", (1, -2, 3.14)) and box_fits(receiver.latest)
            other.send(scene(90)[0], Overlay([], number / 20, decision="other"))
        monkeypatch.setattr("app.video.receiver._SENDER_GONE_S", 0)
        wait_for(lambda: other.send(scene(90)[0], Overlay([], time.monotonic())) or not receiver.latest.overlay.boxes)


def test_video_above_the_limit_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(sources, "LIMIT_MBIT_PER_S", 0.01)
    with (
        contextlib.closing(VideoReceiver("udp://127.0.0.1:0")) as receiver,
        running(stream_noise, f"rtp://127.0.0.1:{receiver.source.port}?rtcpport={receiver.source.port}", "rtp"),
    ):
        assert "above the limit" in wait_for(lambda: receiver.problem)


def test_video_recording_goes_on_once_the_disk_works_again(tmp_path, monkeypatch):
    monkeypatch.setattr("app.video.recorder._RECORD_AGAIN_S", 0)
    log = tmp_path / "missing" / "flight.tlog"
    with (
        contextlib.closing(VideoReceiver("udp://127.0.0.1:0", link=lambda: LinkStatus(recording=str(log)))) as receiver,
        contextlib.closing(VideoSender(receiver.source.url)) as sender,
    ):
        wait_for(lambda: sender.send(scene(0)[0], Overlay([], time.monotonic())) or receiver.recording_problem)
        log.parent.mkdir()
        wait_for(lambda: sender.send(scene(0)[0], Overlay([], time.monotonic())) or not receiver.recording_problem)
    assert videos_beside(log)

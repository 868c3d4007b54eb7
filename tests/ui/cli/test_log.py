import csv
import json
from xml.etree import ElementTree

import pyarrow.parquet as parquet
import pytest
from typer.testing import CliRunner

from onboard.dialect import Address, mav
from onboard.errors import EmberwingError
from onboard.geo.frames import GeoPoint, LocalFrame, distance_m
from onboard.link.frames import Encoder
from tests.support.log_samples import HOME, START_UNIX_S, hover, recorded_flight, stamped
from ui.cli.log import app


def run(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0
    return json.loads(result.stdout)


@pytest.fixture
def tlog(tmp_path):
    return recorded_flight(tmp_path / "a&b.tlog", note="=SUM(A1)<script>", label="<b>tree")


def test_info_knows_the_format_by_content(emberwing, tmp_path):
    (tmp_path / "a.tlog").write_bytes(hover() + b"\xff" * 10)
    info = json.loads(emberwing("log", "info", tmp_path / "a.tlog", "--json").stdout)
    assert (info["format"], info["messages"]["ATT"], info["skipped_bytes"]) == ("dataflash", 650, 10)
    assert (info["start_utc"], info["highest_m"], info["modes"]) == ("2024-02-03T23:59:47.000Z", 20, ["LOITER"])


def test_no_log_is_one_clear_line(emberwing):
    done = emberwing("log", "check", "README.md")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "is not a flight log" in done.stderr


def test_check(tmp_path):
    (tmp_path / "a.bin").write_bytes(hover(lands=False))
    (finding,) = run("check", tmp_path / "a.bin")["findings"]
    assert (finding["check"], finding["severity"], finding["start_s"]) == ("ended_in_flight", "fail", 69.9)
    result = CliRunner().invoke(app, ["check", str(tmp_path / "a.bin"), "--fail-on", "warn"])
    assert result.exit_code == 3
    assert "The log ends in flight." in result.stdout and "ended_in_flight" not in result.stdout


def test_params_and_events(tlog):
    assert run("params", tlog)["changes"] == [{"time_s": 15, "name": "WP_SPD", "old": 5, "new": 8}]
    assert {"time_s": 12, "kind": "operator", "text": "=SUM(A1)<script>"} in run("events", tlog)["events"]
    assert run("mission", tlog) == {"items": []}


def test_parquet_has_the_logged_values_scaled_ones_and_utc(tlog, tmp_path):
    run("export", tlog, "--to", tmp_path / "out")
    table = parquet.read_table(tmp_path / "out" / "GLOBAL_POSITION_INT.parquet")
    row = table.slice(0, 1).drop_columns("utc").to_pylist()[0]
    assert (len(table), row["log"], row["lat"], row["lat_deg"], row["vx_mps"]) == (300, "a&b.tlog", 470_000_000, 47, 5)
    assert table["utc"][10].value == (START_UNIX_S + 1) * 10**6
    assert table.schema.field("lat").metadata == {b"unit": b"degE7"}
    assert parquet.read_table(tmp_path / "out" / "Fire.parquet")["risk"][-1].as_py() == 0.9
    assert parquet.read_table(tmp_path / "out" / "STATUSTEXT.parquet")["text"].to_pylist() == ["=SUM(A1)<script>"]


def test_csv_text_is_no_formula(tlog, tmp_path):
    run("export", tlog, "--to", tmp_path, "--format", "CSV")
    (row,) = csv.DictReader((tmp_path / "STATUSTEXT.csv").read_text().splitlines())
    assert (row["text"], row["from_system"], row["time_s"]) == ("'=SUM(A1)<script>", "255", "12")


def test_tracks(tlog, tmp_path):
    kml, gpx = (
        ElementTree.parse(run("export", tlog, "--to", tmp_path, "--format", form)["files"][0])
        for form in ("kml", "gpx")
    )
    assert kml.find(".//{*}name").text == "a&b.tlog"
    assert kml.find(".//{*}coordinates").text.split()[0] == "8.0000000,47.0000000,402.00"
    first = gpx.find(".//{*}trkpt")
    assert (first.get("lat"), first.find("{*}time").text) == ("47.0000000", "2026-09-21T14:13:20.000Z")


def test_geojson_places_detections_and_alarms(tlog, tmp_path):
    run("export", tlog, "--to", tmp_path, "--format", "geojson")
    tree, fire, area, track = json.loads((tmp_path / "a&b.geojson").read_text())["features"]
    for feature, north_m in ((tree, 80), (fire, 82)):
        assert distance_m(GeoPoint(*feature["geometry"]["coordinates"][::-1]), LocalFrame(HOME).to_geo(north_m, 0)) < 3
    assert (tree["properties"]["label"], fire["properties"]["time_s"]) == ("<b>tree", 20)
    assert area["properties"]["kind"] == "gas_area" and track["geometry"]["type"] == "LineString"


def test_the_report_stands_alone_and_keeps_text_as_text(tlog, tmp_path):
    run("report", tlog, "--to", tmp_path)
    page = (tmp_path / "a&b.html").read_text()
    assert "&lt;script&gt;" in page and "&lt;b&gt;tree" in page and "<path" in page and "Fire 1" in page
    assert not any(outside in page for outside in ("<script", "http:", "https:", "src=", "href="))


def test_the_report_never_replaces_the_log(tlog):
    with pytest.raises(EmberwingError, match="would replace"):
        run("report", tlog, "--to", tlog)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("form", ["parquet", "csv", "kml", "gpx", "geojson", "report"])
def test_another_log_of_the_same_name_costs_no_exported_file(tmp_path, form):
    out = tmp_path / "out"

    def write(log):
        command = ["report"] if form == "report" else ["export", "--format", form]
        return run(*command, log, "--to", out)

    first, second = recorded_flight(tmp_path / "1.tlog"), tmp_path / "other" / "1.tlog"
    second.parent.mkdir()
    recorded_flight(second, seconds=5)
    write(first)
    before = contents(out)
    assert write(first)["moved_to"] is None and len(list(out.iterdir())) == len(before)
    assert write(second)["moved_to"] == str(out / "earlier" / "1")
    assert contents(out / "earlier" / "1") == before
    assert write(first)["moved_to"] == str(out / "earlier" / "2") and contents(out) == before


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_the_users_own_files_are_kept_and_moved_only_if_they_are_in_the_way(tlog, tmp_path, form):
    (tmp_path / f"mine.{form}").write_text("notes")
    (tmp_path / f"ATTITUDE.{form}").write_text("my own")
    assert "earlier" in CliRunner().invoke(app, ["export", str(tlog), "--to", str(tmp_path), "--format", form]).stdout
    assert contents(tmp_path / "earlier" / "1") == {f"ATTITUDE.{form}": b"my own"}
    run("export", recorded_flight(tmp_path / "b.tlog"), "--to", tmp_path, "--format", form)
    assert (tmp_path / f"mine.{form}").read_text() == "notes"


def test_a_page_that_is_named_is_replaced_but_another_log_is_not(tlog, tmp_path):
    (tmp_path / "page.html").write_text("old")
    assert run("report", tlog, "--to", tmp_path / "page.html")["moved_to"] is None
    with pytest.raises(EmberwingError, match="is a log or a video"):
        run("report", "--to", recorded_flight(tmp_path / "b.tlog"), tlog)


def test_the_charge_of_every_battery_counts(tmp_path):
    encoder = Encoder(Address(1, 1))
    frames = []
    for second in range(100):
        used_mah = 10 * second if second < 60 else 10 * (second - 60)
        for message in (
            mav.MAVLink_heartbeat_message(2, 3, 129, 3, 4, 3),
            mav.MAVLink_extended_sys_state_message(0, 1 if 55 < second < 62 else 2),
            mav.MAVLink_battery_status_message(0, 0, 0, 0, [0] * 10, 0, used_mah, 0, 50),
        ):
            frames.append(stamped(encoder.encode(message), second))
    (tmp_path / "a.tlog").write_bytes(b"".join(frames))
    assert run("info", tmp_path / "a.tlog")["used_mah"] == 560 + 390

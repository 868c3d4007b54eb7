"""Every export by name, for the command and the screen alike."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from app.logs.recordings import LOG_SUFFIXES
from app.outputs import Written, write_files
from onboard.errors import EmberwingError
from onboard.files import refuse_replacing

if TYPE_CHECKING:
    from app.logs.model import Log, Progress


class ExportFormat(StrEnum):
    PARQUET = "parquet"
    CSV = "csv"
    KML = "kml"
    GPX = "gpx"
    GEOJSON = "geojson"


def export(log: Log, source: Path, folder: Path, form: ExportFormat, progress: Progress) -> Written:
    if form is ExportFormat.PARQUET or form is ExportFormat.CSV:
        from app.logs.export.tables import export_tables

        if source.stem in log.tables:
            refuse_overwriting(source, folder / f"{source.stem}.{form}")
        if "TUNNEL" in log.tables:
            from app.logs.analysis.discoveries import add_fire_readings

            add_fire_readings(log)
        return export_tables(log, source.name, folder, "csv" if form is ExportFormat.CSV else "parquet", progress)

    from app.logs.analysis.logged_flight import LoggedFlight
    from app.logs.export.track import render_track

    name = f"{source.stem}.{form}"
    refuse_overwriting(source, folder / name)
    return write_files(folder, {name: render_track(LoggedFlight(log), source.name, form)})


def refuse_overwriting(source: Path, output: Path) -> None:
    refuse_replacing(source, output)
    if output.exists() and output.suffix.lower() in (*LOG_SUFFIXES, ".ts"):
        raise EmberwingError(f"{output} is a log or a video, and it would be replaced. Choose another name.")

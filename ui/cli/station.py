"""`emberwing`, with no command: the window. It does without typer, which would add a tenth to its start."""

import argparse
import gc
import importlib

from onboard.errors import EmberwingError

# Once Qt is loaded, PySide reads the source of every module that is imported. So these come before it.
_BEFORE_QT = (
    "app.fire.live_marks",
    "app.maps.positions",
    "app.operations.avoidance_setup",
    "app.operations.flight_commands",
    "app.operations.summary",
    "app.video.switch",
    "tomllib",
)


def app(args: list[str], prog_name: str) -> None:
    gc.disable()  # Start-up makes no garbage. run_window turns collection back on.
    parser = argparse.ArgumentParser(prog_name, allow_abbrev=False)
    parser.add_argument("--link")
    parser.add_argument("--video", metavar="URL")
    parser.add_argument("--system", metavar="N", type=int)
    options = parser.parse_args(args)
    if options.system is not None and not 1 <= options.system <= 254:
        raise EmberwingError(f"--system is a number from 1 to 254, not {options.system}")
    _open_station(options.link, options.video, options.system)


def _open_station(link: str | None, video: str | None, system: int | None) -> None:
    from app.operations.station import Station
    from app.preferences import DEFAULT_LINK
    from app.vehicle.connection import Connection

    station = Station(system=system)
    # A simulator's TCP port may open later. A port that the user named and that cannot be had is an error.
    patient = link is None or link.lower().startswith("tcp:")
    with Connection(station, link or DEFAULT_LINK, keep_trying=patient, own_process=True) as connection:
        for name in _BEFORE_QT:  # The rest loads while the port opens.
            importlib.import_module(name)
        from ui.session import Session
        from ui.window import run_window

        connection.wait_until_open()

        def set_up(session: Session) -> None:
            session.connections[station] = connection
            if link is not None:
                session.preferences.remember_link(link)
                session.save_preferences()
            session.open_video(video or session.preferences.video)
            if video and system:
                session.open_video(video, session.vehicle)

        run_window(set_up, station, offer_links=link is None)

"""Geotagging beside copying the same photographs: python -m tests.benchmarks.geotagging [COUNT]"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.photographs import photograph
from tests.support.survey_logs import dataflash, survey_shots

SIZE_BYTES = 8_000_000


def timed_s(command, out):
    """Until the files are on the disk, and until the command has ended."""
    began_s = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    ended_s = time.perf_counter()
    for path in out.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
    times_s = ended_s - began_s, time.perf_counter() - began_s
    shutil.rmtree(out)
    return times_s


def main(count=1000, rounds=3):
    with tempfile.TemporaryDirectory() as name:
        log, card, out = (Path(name, each) for each in ("a.bin", "card", "out"))
        shots, filling = survey_shots(count // 25, 25), os.urandom(SIZE_BYTES)
        log.write_bytes(dataflash(shots))
        for number, shot in enumerate(shots):
            with photograph(card / f"{number}.jpg", shot.time_s).open("ab") as file:
                file.write(filling)
                os.fsync(file.fileno())
        commands = {
            "cp": ["cp", "-r", "--reflink=never", card, out],
            "geotag": ["emberwing", "log", "geotag", log, card, "--to", out],
        }
        runs = [{label: timed_s(command, out) for label, command in commands.items()} for _ in range(rounds)]
    for label in commands:
        ended_s, stored_s = (statistics.median(run[label][index] for run in runs) for index in (0, 1))
        print(f"{label}: {len(shots)} photographs in {ended_s:.2f} s, and on the disk after {stored_s:.2f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""Fits the node's alarm to recordings of fires.

The regression gives the weights. Left alone it would also put its threshold just above the few minutes of clean air
in the recordings, where a change of weather trips it. So the bias is set from the worst clean air known, recorded or
simulated, and the fires are left to test it.
"""

from dataclasses import replace

import numpy as np

from app.fire.clean_air import clean_day
from app.fire.constants import AlarmConstants, shipped_constants
from app.fire.recording import Recording
from app.fire.regression import fit_regression
from app.fire.replay import replay
from app.fire.scores import Flags, Rows
from app.fire.table import Floats
from onboard.errors import EmberwingError

CLEAN_AIR_MARGIN = 1.7
FITTED_CLEAN_DAYS = (0, 1)
# What the MQ-8 counts for beside the MQ-3: assumed where no recording has one, and the most that it may be given.
ASSUMED_MQ8_SHARE = 0.1
LARGEST_MQ8_SHARE = 0.2
SIMULATED_ROWS = 2000


class AlarmFitter:
    """Holds every second of the recordings as a row: the two rises, the label, and which recording it is from."""

    def __init__(self, recordings: list[Recording]) -> None:
        self._shipped = shipped_constants()
        self.rises = np.concatenate([self._rises(recording) for recording in recordings])
        self.fire: Flags = np.concatenate([_labels(recording) for recording in recordings])
        lengths = [len(recording.time_s) for recording in recordings]
        self.groups: Rows = np.repeat(np.arange(len(recordings)), lengths)
        self._has_mq8 = np.repeat([recording.mq8_adc is not None for recording in recordings], lengths)
        # Gas lingers after a fire, so only what comes before the first one is clean air.
        self._clean = np.concatenate([np.cumsum(_labels(recording)) == 0 for recording in recordings])
        self._simulated = np.concatenate([self._rises(clean_day(seed)) for seed in FITTED_CLEAN_DAYS])

    def fit(self, rows: Rows) -> AlarmConstants:
        rows = rows[self.fire[rows] | self._clean[rows]]
        simulated = self._simulated[:: len(self._simulated) // SIMULATED_ROWS]
        rises = np.concatenate([self.rises[rows], simulated])
        fire = np.concatenate([self.fire[rows], np.zeros(len(simulated), bool)])
        if not fire.any():
            raise EmberwingError("The recordings hold a single class: no row is labelled fire")
        share = ASSUMED_MQ8_SHARE
        if self._has_mq8[rows].all():
            mq3_weight, mq8_weight = _weights(rises, fire)
            share = float(np.clip(mq8_weight / max(mq3_weight, 1e-6), 0, LARGEST_MQ8_SHARE))
        mix = np.array([1, share])
        evidence = rises @ mix
        threshold = CLEAN_AIR_MARGIN * float(max(evidence[~fire].max(), (self._simulated @ mix).max()))
        (weight,) = _weights(evidence[:, None], fire)
        if evidence[fire].max() < threshold or weight < 1:
            raise EmberwingError(
                "In the rows labelled fire the MQ-3 does not rise well above what it does before them, or what "
                "weather does to it. Check the labels and the sensor"
            )
        return replace(
            self._shipped,
            bias=round(-weight * threshold, 2),
            mq3_weight=round(weight, 2),
            mq8_weight=round(weight * share, 2),
        )

    def _rises(self, recording: Recording) -> Floats:
        played = replay(recording, self._shipped)
        return np.column_stack([played.mq3_rise, np.minimum(played.mq8_rise, self._shipped.mq8_rise_cap)])


def risks(constants: AlarmConstants, rises: Floats) -> Floats:
    logit = constants.bias + rises @ np.array([constants.mq3_weight, constants.mq8_weight])
    return np.asarray(0.5 + 0.5 * np.tanh(logit / 2), dtype=float)


def _weights(inputs: Floats, fire: Flags) -> list[float]:
    return [float(weight) for weight in fit_regression(inputs, fire, balanced=True).coef_[0]]


def _labels(recording: Recording) -> Flags:
    if recording.fire is None:
        raise EmberwingError(f"{recording.name} has no column Label (or Status, or Fire Alarm)")
    return recording.fire

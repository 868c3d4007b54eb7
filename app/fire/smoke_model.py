"""A logistic regression on the Smoke Detection set. Its gas columns are an SGP30's, so it is never the node's alarm."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from app.fire.regression import fit_regression
from app.fire.scores import BLOCKS, Flags, Rows, blocks_of
from app.fire.table import Column, Floats, Table
from app.fire.times import read_times_s

FORMAT_VERSION = 1
INPUTS = (Column.TEMPERATURE, Column.HUMIDITY, Column.RAW_H2, Column.RAW_ETHANOL)
NEW_RECORDING_S = 600
MOST_RECORDINGS = 20


@dataclass(frozen=True)
class SmokeData:
    inputs: Floats
    fire: Flags
    groups: Rows
    grouped_by: str


def smoke_data(tables: list[Table], with_pressure: bool) -> SmokeData:
    columns = (*INPUTS, Column.PRESSURE) if with_pressure else INPUTS
    inputs = np.concatenate([np.column_stack([table.numbers(column) for column in columns]) for table in tables])
    fire = np.concatenate([table.flags(Column.LABEL) for table in tables])
    return SmokeData(inputs, fire, *_groups(tables, inputs))


def _groups(tables: list[Table], inputs: Floats) -> tuple[Rows, str]:
    if all(Column.TIME in table for table in tables):
        times_s = [read_times_s(table) for table in tables]
        starts = np.concatenate([np.abs(np.diff(each, prepend=-np.inf)) > NEW_RECORDING_S for each in times_s])
        if starts.sum() <= MOST_RECORDINGS:
            # The set holds some recordings twice. A copy is no test of its original, so the two share a group.
            gases = np.split(inputs[:, 2:4], np.flatnonzero(starts)[1:])
            names: dict[bytes, int] = {}
            groups = np.concatenate([np.full(len(gas), names.setdefault(gas.tobytes(), len(names))) for gas in gases])
            if len(names) > 1:
                return groups, f"each of {len(names)} recordings"
        return blocks_of(np.concatenate(times_s)), f"each of {BLOCKS} blocks of time"
    if all(Column.PRESSURE in table for table in tables):
        pressure = np.concatenate([table.numbers(Column.PRESSURE) for table in tables])
        return blocks_of(pressure), f"each of {BLOCKS} blocks of pressure, which stands in for the missing time"
    return blocks_of(np.arange(len(inputs), dtype=float)), f"each of {BLOCKS} blocks of rows"


def fit_smoke_model(inputs: Floats, fire: Flags) -> Any:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures, StandardScaler

    scaler, terms = StandardScaler(), PolynomialFeatures(2, include_bias=False)
    return make_pipeline(scaler, terms, fit_regression(terms.fit_transform(scaler.fit_transform(inputs)), fire))


def describe_smoke_model(model: Any) -> dict[str, object]:
    """Enough to compute it: scale each input as (value - mean) / scale, then weigh the terms."""
    scaler, terms, regression = (step for _, step in model.steps)
    names = [column.name.lower() for column in (*INPUTS, Column.PRESSURE)][: len(scaler.mean_)]
    return {
        "version": FORMAT_VERSION,
        "mean": dict(zip(names, scaler.mean_.tolist(), strict=True)),
        "scale": dict(zip(names, scaler.scale_.tolist(), strict=True)),
        "bias": float(regression.intercept_[0]),
        "weights": dict(zip(terms.get_feature_names_out(names), regression.coef_[0].tolist(), strict=True)),
    }

"""The logistic regression that both fire models fit."""

from typing import Any

import numpy as np

from app.fire.scores import Flags
from app.fire.table import Floats

# Weighing every row by this weakens the penalty as C=100 did, and scikit-learn 1.10 has renamed C.
_ROW_WEIGHT = 100.0


def fit_regression(inputs: Floats, fire: Flags, balanced: bool = False) -> Any:
    from sklearn.linear_model import LogisticRegression

    regression = LogisticRegression(class_weight="balanced" if balanced else None, solver="newton-cholesky")
    return regression.fit(inputs, fire, sample_weight=np.full(len(fire), _ROW_WEIGHT))

"""Draws a labelled sample from a pandas DataFrame."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from monitor.config.data import Columns, Labels
from monitor.domain.binned import LabelledSample, class_rates
from monitor.domain.sample import SEED
from monitor.source.column_names import find_column
from monitor.source.frames import sample_from_frame, with_plain_names
from monitor.source.labelled import classes_of, labelled
from monitor.source.series import key_values

_MOST_ROWS, _MOST_VALUES = 200_000, 5_000_000


def labelled_from_frame(
    frame: pd.DataFrame, columns: Columns, slice_by: Sequence[str], labels: Labels
) -> LabelledSample:
    """All the rows, or the same sample each time. Every feature must be there."""
    frame = with_plain_names(frame)
    names = list(frame.columns)
    for name in columns.features:
        find_column(name, "features", names)
    label = frame[find_column(columns.label or "", "label", names)]
    classes = classes_of(key_values(label).tolist(), labels)
    most = min(_MOST_ROWS, _MOST_VALUES // (1 + len(slice_by) + len(columns.features)))
    positive, negative = class_rates(int((classes == 1).sum()), int((classes == 0).sum()), most)
    rates = np.array([negative, positive, 0.0])[classes]
    drawn = np.flatnonzero(np.random.default_rng(SEED).random(len(frame)) < rates)
    frame, days = frame.iloc[drawn], np.zeros(len(drawn), np.int64)
    weights = None
    if columns.weight:
        # Read just as a score is.
        own = {"score": find_column(columns.weight, "weight", names), "features": ()}
        weights = sample_from_frame(frame, columns.model_copy(update=own), (), days).scores
    sample = sample_from_frame(frame, columns, slice_by, days)
    return labelled(sample, classes[drawn], rates[drawn], weights)

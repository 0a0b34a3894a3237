import dataclasses
import json
import math

import pytest

from polars_aepc import ParameterError, Settings


@pytest.mark.parametrize(
    "change",
    [
        {"quartiles": (0.75, 0.25)},
        {"upper_quantiles": (0.9, 1.1)},
        {"upper_quantiles": 0.99},
        {"lower_quantiles": (0.5, 0.99)},
        {"iqr_multiplier": math.nan},
        {"alpha_min": 0.95},
        {"alpha_max": 2},
        {"tail_weight": 0.5},
        {"full_tail_share": 0},
        {"sides": "left"},
    ],
)
def test_a_bad_setting_is_named(change):
    with pytest.raises(ParameterError, match=next(iter(change))):
        Settings(**change)


def test_settings_are_frozen_and_survive_json():
    settings = Settings.quantile_clip(0.05, 0.9, sides="upper")
    assert {Settings(**json.loads(json.dumps(dataclasses.asdict(settings))))} == {settings}
    with pytest.raises(dataclasses.FrozenInstanceError):
        settings.alpha_min = 0.5

from types import SimpleNamespace

import numpy as np
import pytest
from stored_runs import classified, stored_run

from labctl.protocols.choose import Choose, choose
from labctl.reports.accuracy import paired_interval


def chosen(folder, errors, others=(), **rule):
    steps = [
        classified({"x": value}, wrong, count=100, split="train") for value, wrong in errors.items()
    ]
    return choose.run(Choose(**rule), SimpleNamespace(run=stored_run(folder, [*steps, *others])))


def test_the_paired_interval_is_that_of_agresti_and_min():
    gains, losses, count = 12.5, 3.5, 102
    half = 1.959964 * np.sqrt(gains + losses - (gains - losses) ** 2 / count) / count
    differences = np.repeat([1.0, -1, 0], [12, 3, 85])
    assert paired_interval(differences) == pytest.approx([9 / count - half, 9 / count + half])


def test_test_images_have_no_say_and_close_values_are_named(tmp_path):
    tests = [classified({"x": 0}), classified({"x": 0.5}, range(20))]
    result = chosen(tmp_path, {0: range(30), 0.5: range(4), 1: range(2, 8)}, tests, best="x")
    assert (result["value"], result["undecided"]) == (0.5, [1])
    assert "cannot tell it from 1:" in result["finding"]


def test_without_training_images_nothing_is_chosen(tmp_path):
    result = chosen(tmp_path, {}, [classified({"x": 0}), classified({"x": 1}, [0])], best="x")
    assert result["value"] is None
    assert "Nothing was chosen" in result["finding"]


def test_the_least_value_is_not_a_lucky_one_below_a_bad_one(tmp_path):
    errors = {"1 s": range(3), "20 ms": range(3), "100 ms": range(20), "200 ms": range(4)}
    result = chosen(tmp_path, errors, least="x", tolerance="1 %")
    assert (result["value"], result["undecided"]) == ("200 ms", ["20 ms"])
    assert "A loss of up to" in result["finding"]

import math

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from labctl import units


def read(kind, text):
    return TypeAdapter(kind).validate_python(text)


@pytest.mark.parametrize(
    ("kind", "texts", "value"),
    [
        (units.Duration, ["20ms", "20 ms", "20\u00a0ms", "0.02 s", ".02 sec", "2E4 us"], 0.02),
        (units.Duration, ["1.5 min", "1.5 minutes", "90 seconds", "0.025 h"], 90),
        (units.Length, ["8 µm", "8 μm", "8um", "8 microns", "0.008 mm", "8000 nm"], 8e-6),
        (units.Offset, ["-2.5 mm", "−2.5 mm", "-0.25 cm"], -2.5e-3),
        (units.Power, ["1e-3 W", "1 mW", "+1000 uW", "1 milliwatt"], 1e-3),
        (units.Angle, ["45°", "45 deg", "45 degrees", f"{math.pi / 4} rad"], 45),
        (units.AngularSpeed, ["20 deg/s", "20 °/s", "1200 deg / min"], 20),
        (units.Frequency, ["60 Hz", "0.06 kHz"], 60),
        (units.Irradiance, ["2 W/cm^2", "2 W/cm²", "2 W/cm2", "20 mW/mm^2"], 2e4),
        (units.Share, ["49 %", "49%", 0.49], 0.49),
    ],
)
def test_spellings_give_the_same_float(kind, texts, value):
    assert [read(kind, text) for text in texts] == [value] * len(texts)


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        (units.Duration, 20, "has no unit"),
        (units.Duration, "1e-3", "has no unit"),
        (units.Duration, "20 mm", "not a unit that fits"),
        (units.Duration, "20 Ms", "not a unit that fits"),
        (units.Length, "8 ms", "not a unit that fits"),
        (units.Length, "8 Mm", "not a unit that fits"),
        (units.Power, "2 MW", "not a unit that fits"),
        (units.Duration, "0,5 s", "has a comma"),
        (units.Duration, "1 000 ms", "not a unit that fits"),
        (units.Duration, "1 min 30 s", "not a unit that fits"),
        (units.Duration, "-1 s", "greater than 0"),
        (units.Duration, "nan s", "not a number"),
        (units.Duration, "1e999 s", "too large"),
        (units.Duration, True, "not a number"),
        (units.Share, "120 %", "less than or equal to 1"),
        (units.Share, "4,9 %", "such as"),
        (units.Share, True, "such as"),
    ],
)
def test_refusals(kind, text, message):
    with pytest.raises(ValidationError, match=message):
        read(kind, text)


@given(st.floats(1e-12, 1e3))
def test_dumped_and_shown_values_read_back(value):
    length = TypeAdapter(units.Length)
    assert length.validate_python(length.dump_python(value)) == pytest.approx(value, rel=1e-11)
    assert units.parse(units.show(value, "m"), "m", "") == pytest.approx(value, rel=6e-4)


@given(st.text("mskWµ°/^2² edgrpnaif", max_size=8) | st.text(max_size=4))
@example("nan")
@example("inf")
@example("m/nan")
@example("½")
@example("m³")
def test_any_unit_is_converted_or_refused_with_an_example(written):
    try:
        assert math.isfinite(units.parse(f"1 {written}", "m", "8 um"))
    except ValueError as error:
        assert "8 um" in str(error) or "comma" in str(error)

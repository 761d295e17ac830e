import pint
import pytest

from labctl import units


def test_every_spelling_that_pint_knows_has_pints_size():
    registry, compared = pint.UnitRegistry(), 0
    for base in ("m", "s", "W", "Hz", "deg"):
        for spelling in units._UNITS[base]:
            quantity = registry.Quantity(2.5, spelling) if spelling in registry else None
            if quantity is not None and quantity.is_compatible_with(base):
                assert units.parse(f"2.5 {spelling}", base, "") == pytest.approx(
                    quantity.m_as(base), rel=1e-9
                )
                compared += 1
    assert compared > 100
    for text, base in (("3 mW/cm^2", "W/m^2"), ("2 rad/min", "deg/s")):
        assert units.parse(text, base, "") == pytest.approx(registry(text).m_as(base))

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from slm_rig import display_config, noise, pixels_of

from labctl.drivers.display.screens import Screen, ScreenError, choose, read_edid
from labctl.simulators.emulators.display import reduce_to_cells

SIZE = (1920, 1080)
MONITOR = Screen("DP-1", "DELL U2415", "77", (0, 0), SIZE, primary=True)
LEFT = Screen("HDMI-1", "HE PLUTO-2.1", "1001", (1920, 0), SIZE, primary=False)
RIGHT = Screen("HDMI-2", "HE PLUTO-2.1", "1002", (3840, 0), SIZE, primary=False)


@given(st.permutations([MONITOR, LEFT, RIGHT]))
def test_the_order_of_the_screens_does_not_matter(screens):
    assert choose(screens, "hdmi-2", SIZE, False) is RIGHT
    assert choose(screens, "1001", SIZE, False) is LEFT
    assert choose([s for s in screens if s is not LEFT], "HE PLUTO-2.1", SIZE, False) is RIGHT


@pytest.mark.parametrize(
    ("screens", "wanted", "message"),
    [
        ([MONITOR, LEFT, RIGHT], "HE PLUTO-2.1", "2 screens match.*HDMI-1.*1001.*HDMI-2.*1002"),
        ([MONITOR], "HDMI-1", "no screen has.*Found: connector DP-1"),
        ([MONITOR, LEFT], "1", "no screen has"),
        ([MONITOR, LEFT], "DP-1", "operator's monitor"),
        ([LEFT], "HDMI-1", "operator's monitor"),
        ([MONITOR, replace(LEFT, origin=(0, 0))], "HDMI-1", "mirrors connector DP-1"),
        ([MONITOR, replace(LEFT, size=(1280, 720))], "HDMI-1", "1280x720.*1920x1080"),
    ],
)
def test_there_is_no_fallback_to_another_screen(screens, wanted, message):
    with pytest.raises(ScreenError, match=message):
        choose(screens, wanted, SIZE, False)


def test_edid_gives_the_name_and_prefers_the_printed_serial():
    edid = bytearray(128)
    edid[:8], edid[12:16] = b"\0\xff\xff\xff\xff\xff\xff\0", b"\x39\x30\0\0"
    edid[54:59] = b"\x02\x3a\x80\xfc\x71"  # A timing, whose fourth byte only looks like a tag.
    edid[90:108] = b"\0\0\0\xfc\0HE PLUTO-2.1\n"
    assert read_edid(bytes(edid)) == ("HE PLUTO-2.1", "12345")
    edid[108:126] = b"\0\0\0\xff\0LSH0802439\n  "
    assert read_edid(bytes(edid)) == ("HE PLUTO-2.1", "LSH0802439")
    assert read_edid(bytes(edid[:100])) == read_edid(bytes(128)) == ("", "")


def test_a_signal_smaller_than_the_panel_is_refused():
    with pytest.raises(ValidationError, match="at least as wide"):
        display_config(pixels=(1280, 1024), signal=(1272, 1024))


@given(st.integers(1, 9), st.integers(0, 40), st.integers(0, 52), st.booleans())
def test_reducing_a_frame_to_cells_loses_nothing(cell, row, column, spoilt):
    frame = pixels_of(noise(41, 53), cell, (41, 53))
    frame[row, column] ^= spoilt
    cells, found = reduce_to_cells(frame)
    assert np.array_equal(pixels_of(cells, found, frame.shape), frame)
    assert spoilt or found == cell

"""The usual reasons for which a routine fails, worded once."""

from labctl.errors import MeasurementError


def beam_blocked(detail: str) -> MeasurementError:
    return MeasurementError(
        f"the beam is blocked, or the spots are off the sensor: {detail}. Check that the laser "
        "emits and the shutter opens, then follow the beam with a card up to the camera"
    )


def saturated(detail: str) -> MeasurementError:
    return MeasurementError(
        f"the camera is saturated: {detail}. Shut out the room light, or insert a filter before "
        "the camera and add it to the bench's `light_path`"
    )


def off_sensor(camera: str, detail: str) -> MeasurementError:
    return MeasurementError(
        f"the spots are off the sensor, or off the part of it that is read: {detail}. "
        f"Move the mount of {camera!r} until `labctl snap` shows them in the middle"
    )


def wrong_panel(role: str, detail: str = "the camera sees no change") -> MeasurementError:
    return MeasurementError(
        f"the wrong panel is driven as {role!r}, or the beam misses it: {detail}. "
        "Check its `screen` or address in the bench file, with `labctl show`"
    )

"""The failures that labctl reports, each with its exit code."""


class LabctlError(Exception):
    """A failure whose message is meant for the operator."""

    exit_code = 1


class InputError(LabctlError):
    """A file, option or argument is wrong."""

    exit_code = 2


class LimitError(InputError):
    """A request goes beyond the limits in the bench file."""


class DeviceError(LabctlError):
    """A device failed. `transient` says that reconnecting and trying again is safe and may help."""

    exit_code = 3

    def __init__(self, role: str, cause: str, *, transient: bool = False) -> None:
        super().__init__(f"{role}: {cause}")
        self.role = role
        self.cause = cause
        self.transient = transient


class StorageError(LabctlError):
    """A run could not be written. What was stored before is whole."""

    exit_code = 3


class MeasurementError(LabctlError):
    """The devices answered, but a check or calibration missed its limit."""

    exit_code = 4


class Interrupted(KeyboardInterrupt):
    """The operator or the system asked the program to stop."""

    exit_code = 130

"""Turns the failures of VISA, pyserial, libusb and sockets into advice for the operator."""

import re

# The libraries wrap each other's exceptions, and often only the text is left.
_NO_LIBRARY = re.compile(
    r"Please install|No backend available|Could not (open|locate).* VISA|Wrapper not found", re.I
)
_BAD_ADDRESS = re.compile(r"VI_ERROR_INV_RSRC_NAME|InvalidResourceName")
_NOT_ACCESSIBLE = re.compile(
    r"Permission|denied|busy|langid|failed to set configuration|ConnectionReset|ConnectionAborted"
    r"|BrokenPipe|VI_ERROR_RSRC_LOCKED|VI_ERROR_NPERMISSION|VI_ERROR_SYSTEM_ERROR",
    re.I,
)
_USB_DRIVER = (
    "On Windows, Thorlabs' own USB driver hides a meter from VISA: change to the VISA driver with "
    "Thorlabs' Driver Switcher. On Linux, give your user access to the device with a udev rule"
)


def explain_failure(error: Exception, address: str, was_working: bool) -> tuple[str, bool]:
    """The message, and whether reconnecting may help."""
    detail = f"{type(error).__name__}: {' '.join(str(error).split())}"
    usb = address.upper().startswith("USB")
    if was_working:
        return f"lost the connection to {address} ({detail}). Check its power and cable", True
    if _NO_LIBRARY.search(detail):
        remedy = (
            "Install a vendor's VISA such as NI-VISA, or libusb and `pip install pyusb`"
            if usb
            else "Install the library that `backend` names, or remove that key"
        )
        return f"no VISA library can open {address} ({detail}). {remedy}", False
    if _BAD_ADDRESS.search(detail):
        return f"{address} is not a VISA resource. Correct `address` in the bench file", False
    if _NOT_ACCESSIBLE.search(detail):
        remedy = (
            f"{_USB_DRIVER}. If its serial number shows as ???, reinstall VISA"
            if usb
            else "On Linux, your user must be in the group that owns the port, often dialout"
        )
        return (
            f"{address} was found but is not accessible ({detail}). "
            f"Close any other program that uses it. {remedy}"
        ), True
    cause = f"{address} was not found ({detail}). Check its power, its cable and `address`"
    return f"{cause}. {_USB_DRIVER}" if usb else cause, True

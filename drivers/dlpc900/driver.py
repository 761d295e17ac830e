from labctl.devices import DMD

from .config import DLPC900Config


class DLPC900(DMD):
    Config = DLPC900Config

from labctl.devices import SLM

from .config import HoloeyeConfig


class Holoeye(SLM):
    Config = HoloeyeConfig

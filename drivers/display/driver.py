from labctl.devices import SLM

from .config import DisplayConfig


class DisplaySLM(SLM):
    Config = DisplayConfig

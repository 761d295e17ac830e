from labctl.devices import Camera

from .config import BaslerConfig


class Basler(Camera):
    Config = BaslerConfig

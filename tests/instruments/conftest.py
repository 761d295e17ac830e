from instrument_rig import rig_fixture  # noqa: F401

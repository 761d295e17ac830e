from types import SimpleNamespace

from labctl import registry


def register(monkeypatch, group, name, plugin):
    """Add a plug-in for the length of one test, without installing anything."""
    monkeypatch.setitem(registry._group(group), name, SimpleNamespace(load=lambda: plugin))

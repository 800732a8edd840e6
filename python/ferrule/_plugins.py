"""Plug-ins that installed packages offer, and the headers for building one."""

import os
import sys
import threading
import warnings

from ferrule import _core

GROUP = "ferrule.plugins"

# An entry point's own module may look for devices while it is imported.
_lock = threading.RLock()
_has_started = False


def get_include() -> str:
    """The folder that holds ferrule/plugin.h."""
    return os.path.join(os.path.dirname(_core.__file__), "include")


def _load_entry_points() -> list[str]:
    """Each names a plug-in's path, or a function that gives it."""
    from importlib.metadata import distributions  # slow to import

    here = os.path.realpath(os.curdir)
    folders = [folder for folder in sys.path if os.path.realpath(folder) != here]
    problems = []
    for package in distributions(path=folders):
        for point in package.entry_points.select(group=GROUP):
            try:
                path = point.load()
                _core.load_plugin(path() if callable(path) else path)
            except Exception as error:
                problems.append(f"the entry point {point.name!r} of {GROUP} failed: {error}")
    return problems


def discover() -> None:
    """The extension calls this. One bad plug-in must not take the others away, so it only warns."""
    global _has_started
    with _lock:
        if not _has_started:
            _has_started = True
            for problem in _core.plugin_failures() + _load_entry_points():
                warnings.warn(problem, RuntimeWarning, stacklevel=2)

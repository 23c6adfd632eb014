"""Search and compare visual domain adaptation methods on Ray, without target labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from raydaf.commands.adapt import adapt
    from raydaf.commands.fetch import fetch
    from raydaf.commands.listing import names
    from raydaf.commands.predict import load, predict
    from raydaf.commands.report import report
    from raydaf.commands.status import status
    from raydaf.commands.submit import submit
    from raydaf.commands.sweep import sweep
    from raydaf.commands.trial import trial

    list = names

__version__ = "0.1.1"
# Without `list`, which a star import would put in place of the built-in.
__all__ = ["adapt", "fetch", "load", "predict", "report", "status", "submit", "sweep", "trial"]

_MODULES = {name: name for name in __all__} | {"load": "predict", "list": "listing"}


def __getattr__(name: str) -> Any:
    """Functions are imported on first use, so that `raydaf --help` does not wait for torch."""
    if name not in _MODULES:
        raise AttributeError(f"module 'raydaf' has no attribute '{name}'")
    return getattr(import_module(f"raydaf.commands.{_MODULES[name]}"), "names" if name == "list" else name)

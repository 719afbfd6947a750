"""The extension, loaded at its first use, so that Client and Receiver work without it."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._native import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        try:
            return getattr(importlib.import_module("._native", __package__), name)
        except ImportError as error:
            raise ImportError(
                f"this needs beadloop's compiled part; only Client and Receiver work without it ({error})"
            ) from None

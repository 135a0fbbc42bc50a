"""cilbench's public API. The names in `__init__.pyi` are imported on first use."""

from pathlib import Path

import lazy_loader

# Python started in a checkout finds this folder first, with methods/ and the rest beside it.
_parent = Path(__file__).parent.parent
if (_parent / "methods" / "protomal.py").exists():
    __path__.append(str(_parent))

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

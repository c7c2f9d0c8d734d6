"""What comes in: events and catalogue records, from messages and from files."""

import lazy_loader

# The stub beside this file lists the names. Each is imported on first use, so that short commands start fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

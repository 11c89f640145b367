"""A model behind a REST API and a page, on this machine alone. See docs/viewer.md."""

from .server import Viewer

__all__ = ["Viewer"]

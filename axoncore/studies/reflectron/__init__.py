"""The experiment of the article "Introducing the Reflectron", run again."""

from .plan import MLP as BASELINE
from .plan import make_plan
from .report import make_page

__all__ = ["BASELINE", "make_page", "make_plan"]

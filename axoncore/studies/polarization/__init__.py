"""The method of the article "Polarized Neural Networks", carried out."""

from .plan import make_plan
from .report import make_page
from .runs import Run, csv_rows

__all__ = ["Run", "csv_rows", "make_page", "make_plan"]

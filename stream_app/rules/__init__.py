"""What a request or a scenario may ask of a list. Python, HTTP, the shell and the settings follow this."""

from stream_app.rules.conditions import BUILT_IN_KEYS, Condition
from stream_app.rules.declaration import MAX_CANDIDATES, NO_RULES, Boost, Id, Rules, Scenario
from stream_app.rules.merged import MergedRules
from stream_app.rules.page import MAX_ROWS, PageRow, RowKind, check_page, rows_of
from stream_app.rules.text import TextForm

__all__ = [
    "BUILT_IN_KEYS",
    "MAX_CANDIDATES",
    "MAX_ROWS",
    "NO_RULES",
    "Boost",
    "Condition",
    "Id",
    "MergedRules",
    "PageRow",
    "RowKind",
    "Rules",
    "Scenario",
    "TextForm",
    "check_page",
    "rows_of",
]

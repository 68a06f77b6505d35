"""TypedDict, for records that cross to nodes. On Python 3.6, which lacks it, they are plain dicts."""

import sys

if sys.version_info >= (3, 8):
    from typing import TypedDict as TypedDict
else:
    TypedDict = dict

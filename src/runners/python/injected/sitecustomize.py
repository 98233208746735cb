"""Loaded into every Python process of a test run, through PYTHONPATH. Any version must be able to parse it."""

import os
import sys

this_module = sys.modules.pop(__name__)
folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
try:
    # The one that this file hides.
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, this_module)
    sys.path.append(folder)
    if sys.version_info >= (3, 8):
        __import__("greenlight_startup")

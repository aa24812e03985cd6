"""Put the real psutil in this module's place, and tell it where /proc was moved to."""

import importlib
import os
import sys

sys.path.remove(os.path.dirname(__file__))
del sys.modules["psutil"]
importlib.import_module("psutil").PROCFS_PATH = os.path.join(os.environ["MOVED"], "proc")

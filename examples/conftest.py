import os

# Tests compile afresh, and leave the user's cache of compiled code alone.
os.environ["TOY_CACHE"] = "0"

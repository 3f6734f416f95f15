"""Python's cycle collector, set for a process that imports a million long-lived objects."""

import atexit
import gc

# At the default of a few hundred, a short run spends a quarter of its time looking for garbage.
OBJECTS_BETWEEN_COLLECTIONS = 100_000


def tune_collector() -> None:
    """For the commands' own processes. A user's is left alone."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or the exit would look through them all, several times

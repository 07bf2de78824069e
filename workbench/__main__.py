"""The entry point. Ctrl-C during the imports should be as quiet as it is later."""

import atexit
import gc
import os
import sys


def main() -> None:
    # NumPy's idle threads would spin after each product, on cores that torch and the app need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")
    atexit.register(gc.freeze)  # Sorting through torch's objects would take a third of a second.
    # A full collection walks torch's objects and a data set's rows, and takes as long as an edit in the app.
    gc.set_threshold(20_000, 20, 100)
    try:
        from workbench.cli import app

        app.main()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()

"""The entry point. Ctrl-C during the imports should be as quiet as it is later."""

import sys


def main() -> None:
    try:
        from workbench.cli import app

        app.main()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()

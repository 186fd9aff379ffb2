"""The `streamsweep` command."""

import sys

from streamsweep._imports import import_own


def main() -> None:
    try:
        cli = import_own("orchestrator.cli")
    except ImportError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    cli.main()


if __name__ == "__main__":
    main()

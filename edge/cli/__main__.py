"""`python -m edge.cli` is the `veinlock` command."""

from edge.cli.main import main

if __name__ == "__main__":
    main()

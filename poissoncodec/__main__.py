"""`python -m poissoncodec` is the command line."""

from poissoncodec.cli import main

if __name__ == "__main__":
    main()

"""`python -m dsn_speech`, which is also how torchrun starts each process."""

from dsn_speech.cli import main

if __name__ == "__main__":
    main()

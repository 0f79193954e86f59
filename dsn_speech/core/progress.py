"""How long jobs report what they are doing."""


class Progress:
    """Ignores every report. The command line shows them with a subclass."""

    def begin(self, what: str, steps: int) -> None:
        """A stage of `steps` steps starts."""

    def step(self) -> None:
        """One step of the current stage is done."""

    def say(self, text: str) -> None:
        """A line worth keeping on the screen."""


QUIET = Progress()

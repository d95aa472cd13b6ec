"""The errors that the package raises for input it cannot use."""


class InputError(ValueError):
    """Bad input: a file, a cloud, a message or a setting. The message names the cause.

    It writes an option's name in backticks, as in "give `up` z", and so does a logged warning.
    The command line prints such a name as its own flag.
    """


class NoCloud(InputError):
    """A text file that holds something else than points, such as notes."""


def cause_of(error: Exception) -> str | None:
    """One line on a failure that the input or the machine is to blame for; None for any other."""
    text = " ".join(str(error).split())
    # torch reports a failed allocation as a RuntimeError.
    if isinstance(error, MemoryError) or "can't allocate memory" in text:
        return "there is too little memory: crop or split the input, or give it as LAS or LAZ"
    return text if isinstance(error, InputError | OSError) else None

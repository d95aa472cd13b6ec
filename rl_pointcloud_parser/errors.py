"""The one error that the package raises for input it cannot use."""


class InputError(ValueError):
    """Bad input: a file, a cloud, a message or a setting. The message names the cause.

    It writes an option's name in backticks, as in "give `up` z", and so does a logged warning.
    The command line prints such a name as its own flag.
    """

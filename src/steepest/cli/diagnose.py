"""`steepest diagnose`."""


def diagnose() -> None:
    raise NotImplementedError

"""`steepest learn`."""


def learn() -> None:
    raise NotImplementedError

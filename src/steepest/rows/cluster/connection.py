"""Reaching a cluster. Dask is imported only on the way to one."""

import logging
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

CONNECT_SECONDS = 10  # a scheduler answers in well under one; a mistyped address never does
_ANY_LOOPBACK_PORT = "127.0.0.1:0"


def on_cluster() -> bool:
    """Whether Dask sends its work to a cluster, not to one of its own local schedulers."""
    from dask.base import get_scheduler

    return hasattr(getattr(get_scheduler(), "__self__", None), "scheduler")


@contextmanager
def connected(scheduler: str) -> Iterator[None]:
    """Run Dask's work on the scheduler at this address, or for "local" on a new cluster."""
    try:
        import distributed
    except ImportError:
        raise ValueError("A scheduler needs Dask: pip install 'steepest[dask]'.") from None

    with ExitStack() as stack:
        address = stack.enter_context(_local_cluster()) if scheduler == "local" else scheduler
        try:
            client = stack.enter_context(distributed.Client(address, timeout=CONNECT_SECONDS))
        except (OSError, ValueError) as error:
            raise ValueError(
                f"No Dask scheduler answers at {scheduler!r} ({error}). Give an address such as "
                "tcp://HOST:8786, or 'local'."
            ) from None
        if scheduler == "local":
            client.run(_ignore_interrupts)
        try:
            yield
        except distributed.KilledWorker:
            raise ValueError(
                "The same task ended one worker after another. A file may be too large for a "
                "worker's memory: split it."
            ) from None


@contextmanager
def _local_cluster() -> Iterator[str]:
    """Yield the address of new worker processes, whose files go when they do."""
    import dask
    from distributed import LocalCluster

    with (
        tempfile.TemporaryDirectory(dir=dask.config.get("temporary-directory", None)) as scratch,
        dask.config.set({"temporary-directory": scratch}),
        # Whoever reaches a Dask port can run code, so none is open to other machines.
        LocalCluster(
            host="127.0.0.1",
            dashboard_address=_ANY_LOOPBACK_PORT,
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster.scheduler_address


def _ignore_interrupts() -> None:
    """Ctrl-C reaches the workers too, and each would print a traceback. The client ends them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

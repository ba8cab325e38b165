"""Clients of clusters that the user runs: a scheduler's address, or a Dask Gateway."""

import asyncio
import os
import re
from collections.abc import Iterator, MutableMapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Event
from typing import Any

import dask
import yaml
from dask.utils import parse_timedelta
from distributed import Client, Security

from ssel_dask.errors import ClusterError, InputError, some
from ssel_dask.events import logger
from ssel_dask.execution.process_wide import quiet_dask
from ssel_dask.options import ClusterOptions
from ssel_dask.urls import holds_secrets, plain_cause

_CONNECT_SECONDS = 8
_GATEWAY_WORKERS = 2


class _ClosingClient(Client):
    """Left to the garbage collector, a half-started client takes a lock that the next one's start holds."""

    def start(self, **options: Any) -> None:
        try:
            super().start(**options)
        except Exception:
            self.close()
            raise


@contextmanager
def scheduler_client(address: str, options: ClusterOptions) -> Iterator[Client]:
    if holds_secrets(address if "://" in address else f"tcp://{address}"):
        raise InputError("A scheduler's address cannot hold credentials. Give --tls-cert and --tls-key.")
    security = _security(options)
    if security and "://" not in address:
        address = f"tls://{address}"
    with quiet_dask:
        try:
            client = _ClosingClient(
                address, security=security, timeout=_connect_seconds(), set_as_default=False
            )
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            cause = re.sub(r"^in <.*>: ", "", plain_cause(error.__cause__ or error))
            raise ClusterError(
                f"The scheduler at {address} cannot be reached ({cause}). "
                "Check its address. With TLS, give tls://, --tls-ca-file, --tls-cert and --tls-key."
            ) from error
        with client:
            yield client


def _security(options: ClusterOptions) -> Security | None:
    """None leaves it to Dask's own configuration, which also supplies any file that is not given."""
    files = {
        "tls_ca_file": options.tls_ca_file,
        "tls_client_cert": options.tls_cert,
        "tls_client_key": options.tls_key,
    }
    given = {name: os.path.expanduser(file) for name, file in files.items() if file}
    for name, file in given.items():
        if not os.path.isfile(file):
            flag = name.replace("_client", "").replace("_", "-")
            shown = "holds PEM text" if "-----BEGIN" in file else f"{file} does not exist"
            raise InputError(f"--{flag} {shown}. Give the path of a PEM file.")
    return Security(require_encryption=True, **given) if given else None


def _connect_seconds() -> float:
    """Shorter than Dask's default, unless the user's environment or configuration files set one."""
    key = "distributed.comm.timeouts.connect"
    return parse_timedelta(dask.config.get(key, _CONNECT_SECONDS, config=dask.config.collect()))


@contextmanager
def gateway_client(options: ClusterOptions, left_running: Event) -> Iterator[Client]:
    """A new cluster is stopped afterwards, unless ``left_running``. A named one is left as it was."""
    try:
        from dask_gateway import Gateway
    except ImportError:
        raise InputError("Dask Gateway needs dask-gateway. Install the 'cloud' extra.") from None
    address = _gateway_address(options)
    if options.gateway_cluster and options.gateway_option:
        raise InputError(
            "--gateway-option is for a new cluster. Leave it out, or leave out --gateway-cluster."
        )
    with quiet_dask, ExitStack() as stack:
        try:
            offered = _offered_options(address)
            gateway = Gateway(address)
            stack.callback(_close_once, gateway, gateway)
            if name := options.gateway_cluster:
                _require_running(name, [report.name for report in gateway.list_clusters()])
            else:
                _choose(offered, options.gateway_option)
                name = gateway.submit(offered)
                stack.callback(_stop, gateway, name, left_running)
            cluster = gateway.connect(name)
            stack.callback(_close_once, cluster, cluster.gateway)
            if not options.gateway_cluster:
                cluster.scale(options.workers or _GATEWAY_WORKERS)
            client = stack.enter_context(cluster.get_client(set_as_default=False))
        except InputError:
            raise
        except Exception as error:
            raise ClusterError(
                f"The Gateway at {address} gave no cluster ({plain_cause(error)}). "
                "Check its address, its logs, and gateway.auth in Dask's configuration."
            ) from error
        yield client


def _close_once(owner: Any, gateway: Any) -> None:
    """A Gateway closes again when it is collected, and prints a traceback if it was closed before."""
    owner.close()
    gateway.close = lambda: None


def _stop(gateway: Any, name: str, left_running: Event) -> None:
    try:
        if not left_running.is_set():
            gateway.stop_cluster(name)
    except Exception as error:
        logger.warning("The Gateway cluster %s may still run (%s). Stop it there.", name, plain_cause(error))


def _gateway_address(options: ClusterOptions) -> str:
    configured = dask.config.get("gateway.address", None)
    address = options.gateway or (configured and configured.format(**os.environ))
    if not address or not address.startswith(("http://", "https://")):
        raise InputError("Give the Gateway's URL, such as --gateway https://gateway.example.org.")
    if holds_secrets(address):
        raise InputError(
            "A Gateway's URL cannot hold credentials. Put them in gateway.auth in Dask's configuration."
        )
    return address


def _offered_options(address: str) -> MutableMapping[str, Any]:
    """The first request. Only the asynchronous client can be given a time limit."""
    from dask_gateway import Gateway

    async def ask() -> MutableMapping[str, Any]:
        async with asyncio.timeout(_connect_seconds()), Gateway(address, asynchronous=True) as gateway:
            return await gateway.cluster_options()

    with ThreadPoolExecutor(1) as thread:  # A notebook's own thread already runs an event loop.
        return thread.submit(asyncio.run, ask()).result()


def _require_running(name: str, running: list[str]) -> None:
    if name not in running:
        raise InputError(
            f"The Gateway runs no cluster {name!r} for you. It runs {some(running) or 'none'}. "
            "Leave out --gateway-cluster to start one."
        )


def _choose(offered: MutableMapping[str, Any], chosen: Sequence[str]) -> None:
    """A refused value is not quoted back, since an option can carry the workers' credentials."""
    for option in [chosen] if isinstance(chosen, str) else chosen:
        name, equals, text = option.partition("=")
        if not equals:
            raise InputError("Give --gateway-option as NAME=VALUE.")
        if name not in offered:
            raise InputError(f"The Gateway has no option {name!r}. It offers {some(offered, 20) or 'none'}.")
        try:
            offered[name] = text if isinstance(offered[name], str) else yaml.safe_load(text)
        except (yaml.YAMLError, TypeError, ValueError) as error:
            cause = "it is not YAML" if isinstance(error, yaml.YAMLError) else str(error).split(", got")[0]
            raise InputError(f"The Gateway option {name!r} cannot take that value: {cause}.") from None

"""Clients of clusters that the user runs: a scheduler's address, or a Dask Gateway."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import yaml
from distributed import Client, Security

from ssel_dask.errors import ClusterError, InputError
from ssel_dask.options import ClusterOptions

_CONNECT_SECONDS = 8


def scheduler_client(address: str, options: ClusterOptions) -> Client:
    files = {
        "tls_ca_file": options.tls_ca_file,
        "tls_client_cert": options.tls_cert,
        "tls_client_key": options.tls_key,
    }
    given = {name: file for name, file in files.items() if file}
    try:
        security = Security(require_encryption=True, **given) if given else None
        return Client(address, security=security, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ClusterError(
            f"The scheduler at {address} cannot be reached ({error}). Check its address, and for tls:// give "
            "--tls-ca-file, --tls-cert and --tls-key."
        ) from error


@contextmanager
def gateway_client(options: ClusterOptions) -> Iterator[Client]:
    try:
        from dask_gateway import Gateway
    except ImportError:
        raise InputError("Dask Gateway needs the 'cloud' extra: pip install dask-gateway.") from None
    chosen = {
        name: yaml.safe_load(value) for name, _, value in (o.partition("=") for o in options.gateway_option)
    }
    with ExitStack() as stack:
        try:
            gateway = stack.enter_context(Gateway(options.gateway))
            if options.gateway_cluster:
                cluster = stack.enter_context(gateway.connect(options.gateway_cluster))
            else:
                cluster = stack.enter_context(gateway.new_cluster(**chosen))
                cluster.scale(options.workers or 2)
            client = stack.enter_context(cluster.get_client(set_as_default=False))
        except Exception as error:
            raise ClusterError(f"The Gateway at {options.gateway} gave no cluster: {error}") from error
        yield client

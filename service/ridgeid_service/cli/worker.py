from typing import Annotated

from typer import Argument, Option


def worker(
    address: Annotated[str, Argument(metavar="HOST:PORT", envvar="RIDGEID_RAY_ADDRESS", help="The cluster's head.")],
    head: Annotated[bool, Option("--head", help="Be that head, which starts a new cluster.")] = False,
    cpus: Annotated[int | None, Option(min=0, help="How many CPUs to offer.", show_default="all")] = None,
    gpus: Annotated[int | None, Option(min=0, help="How many GPUs to offer.", show_default="all, given CuPy")] = None,
) -> None:
    """Add this machine to a Ray cluster. RAY_AUTH_TOKEN must hold the cluster's secret."""
    from ridgeid_workers import node

    node.run(address, head=head, cpus=cpus, gpus=gpus)

"""What goes wrong with a cluster."""

from ridgeid.errors import RidgeidError


class ClusterError(RidgeidError):
    """The cluster cannot be reached, or cannot do the work."""


class CoordinatorLostError(ClusterError):
    """A run is gone, and its job may be started again."""

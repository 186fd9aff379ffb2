"""What can go wrong with a cluster."""


class ClusterError(RuntimeError):
    """The cluster cannot be reached or cannot run the work. The message names the cause and the remedy."""

    __module__ = "streamsweep"


class GpuError(ClusterError):
    """A GPU gives wrong answers, or none."""

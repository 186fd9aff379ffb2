"""What can go wrong with a cluster."""


class ClusterError(RuntimeError):
    """The cluster cannot be reached or cannot run the work. The message names the cause and the remedy."""


class GpuError(ClusterError):
    """A GPU gives wrong answers, or none."""


class Stopped(BaseException):
    """Raised inside a job to end it early, once its result is no longer wanted."""

"""What can go wrong with a cluster."""


class ClusterError(RuntimeError):
    """The cluster cannot be reached or cannot run the work. The message names the cause and the remedy."""


class Stopped(BaseException):
    """Raised inside a job to end it early, once its result is no longer wanted."""

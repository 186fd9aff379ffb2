"""The batch schedulers. Each is a subclass of `Scheduler`, named in `SCHEDULERS`."""

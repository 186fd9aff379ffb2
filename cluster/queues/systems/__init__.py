"""The batch schedulers. Each is a subclass of `Scheduler` in a module here, under the name that site files use."""

SCHEDULERS = {
    "slurm": "cluster.queues.systems.slurm:Slurm",
    "pbs": "cluster.queues.systems.pbs:Pbs",
    "sge": "cluster.queues.systems.sge:Sge",
    "lsf": "cluster.queues.systems.lsf:Lsf",
}

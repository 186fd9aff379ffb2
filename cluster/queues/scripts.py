"""Batch scripts, as text that a person can read and edit.

SIGINT, SIGTERM, SIGUSR1 and SIGUSR2 all save the work, in any order and however often they come, whether the script
gets them or every process, as under LSF. Slurm announces the time limit with SIGUSR1, up to a minute sooner than
`warning` asks, and the job then calls `scontrol requeue`. Under the other schedulers, and where requeueing is
forbidden, it submits its own shard again, with the submitter's commands and without its own job's variables. So you can
also submit from inside a job. A job that runs out of time before it has stored anything does not come back, and says so
in its log.

The script gives each worker one thread, and keeps Dask's scratch files under the node's `$TMPDIR`. Kernels go to the
submitter's folder of kernels, or to `jobs/kernels` where a node cannot write there. Of all jobs on one kind of
processor, one compiles each kernel while the others wait; on a disk without file locks, those that start together each
compile. `setup` comes later and can override any of this.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from cluster.errors import ClusterError
from cluster.processes import ONE_THREAD
from cluster.queues.scheduler import JOB_VARIABLES, SITE_VARIABLES, Scheduler, job_name
from cluster.roster import JOB_VARIABLE

JOB = "job.sh"
AGAIN = "again.sh"
CANCELLED = "cancelled"  # while its folder has a file of this name, nothing more is queued from there
# The exit statuses by which a program asks to be queued again: in any case, or if it was the scheduler that stopped it.
EXIT_OUT_OF_TIME = 75
EXIT_STOPPED = 76

_NODE = """\
# One thread for each worker, scratch files in a private folder, and compiled kernels where all jobs share them.
export {threads}
scratch="${{TMPDIR:-/tmp}}/streamsweep-$UID"
{{ mkdir -p -m 700 "$scratch" && [[ -O $scratch && ! -L $scratch ]]; }} || scratch=$(mktemp -d)
kernels={kernels}
{{ mkdir -p "$kernels" 2>/dev/null && [[ -w $kernels ]]; }} || kernels={spare}
export NUMBA_CACHE_DIR="$kernels" CUPY_CACHE_DIR="$kernels/cupy" DASK_TEMPORARY_DIRECTORY="$scratch"\
"""
_MODULES = """\
for file in /etc/profile.d/*{{module,lmod}}*.sh {init}; do
  type module &>/dev/null || {{ [[ -r $file ]] && . "$file"; }}
done\
"""
_HOOK = '{name}() {{ unset -f {name}; eval "$("$(type -P {name} || echo {path})" {hook})"; {name} "$@"; }}'
_HOOKS = {"conda": "shell.bash hook", "mamba": "shell hook -s bash", "micromamba": "shell hook -s bash"}
_STRICT = """\
# The site's own set-up. A line that fails ends the job; what fails within `conda` or a sourced file does not.
depth=${#BASH_SOURCE[@]}
trap '((${#BASH_SOURCE[@]} > depth)) || exit' ERR\
"""
_WAIT = """\
# The scheduler's signals go on to the program, which saves its work before it ends.
program=$! ended=
for signal in INT TERM USR1 USR2 ALRM; do
  trap "ended=; kill -$signal $program 2>/dev/null" $signal
done
until [[ $ended ]]; do
  ended=yes
  wait $program
  status=$?
done
trap '' INT TERM USR1 USR2 ALRM
case $status in
  {out_of_time}) bash {again} time {index} ;;
  {stopped}) bash {again} signal {index} ;;
esac
exit $status\
"""
_AGAIN = """\
#!/usr/bin/env bash
# Queues one job of job.sh once more. That job runs this as it ends, outside any container.
why=$1 index=$2 own={array_id}
cd {folder} || exit
PATH={commands}:$PATH

submit() (
  for name in $(compgen -e); do
    [[ $name =~ ^({job_variables})$ && ! $name =~ ^({site_variables})$ ]] && unset "$name"
  done
  text=$(sed {single} job.sh)
  printf '%s\\n' "${{text//{index}/$index}}" >"job-$index.sh"
{submit}
)

come_back() {{
{come_back}
}}

if [[ ! -e {cancelled} ]] && come_back; then
  echo "This job goes back into the queue." >&2
else
  echo "This job does not come back. Submit the sweep again to do the rest." >&2
  exit 1
fi
"""
_IN_TURN = """\
# Jobs outside the array keep to jobs_at_once: each waits for the array, and for the job {most} turns before its own.
mkdir -p turns
turn=$(($(ls turns | wc -l)))
until mkdir "turns/$turn" 2>/dev/null; do
  [[ -d turns/$((turn++)) ]] || exit
done
earlier=
for ((other = turn - {most}; other >= 0; other -= {most})); do
  for _ in {{1..20}}; do
    [[ -e turns/$other/id ]] || sleep 0.5 # that job is being submitted
  done
  earlier=$(cat "turns/$other/id" 2>/dev/null)
  [[ $earlier ]] && break
done
# Some schedulers refuse to wait for a job that has ended.
answer=$([[ $earlier ]] && {after_both} || {after_own})
status=$?
echo "$answer"
[[ $status == 0 && ${{answer##*$'\\n'}} =~ [0-9]+ ]] && id=${{BASH_REMATCH[0]}} || id=
echo "$id" >"turns/$turn/new" && mv "turns/$turn/new" "turns/$turn/id"
exit $status\
"""


def script(scheduler: Scheduler, folder: Path, kernels: Path, args: Sequence[object], count: int | None = None) -> str:
    """A job that runs Python with these arguments, and logs to `folder`.

    With `count` it is an array that passes on each `--index`, and whose jobs can queue themselves again.
    """
    if re.search(r"[\x00-\x1f\\]", str(folder)):
        raise ClusterError(f"A batch script cannot name {str(folder)!r}. Choose a folder with a plainer name.")
    site = scheduler.site
    index = f'"{scheduler.index}"' if count and count > 1 else "0"
    command = "exec " + shlex.join([*site.interpreter, "-P", *map(str, args)])
    if count is not None:
        command += f" --index {index}"
    if not scheduler.warns:
        left = site.seconds - site.warning_seconds
        command += f' --stop-after "$((SECONDS < {left} ? {left} - SECONDS : 1))"'
        command = f"# It stops by itself shortly before the walltime: change the two together.\n{command}"
    threads = " ".join(f"{name}={value}" for name, value in ONE_THREAD.items())
    body = [_NODE.format(threads=threads, kernels=_word(kernels), spare=_word(folder.with_name("kernels")))]
    if site.setup:
        enter = f"cd {_word(Path.cwd())} 2>/dev/null # where it was submitted, if this node sees that"
        body.append("\n".join([enter, *_hooks("\n".join(site.setup)), _STRICT, *site.setup]))
    body += [command]
    if count is not None:
        codes = {"out_of_time": EXIT_OUT_OF_TIME, "stopped": EXIT_STOPPED}
        body = ["(", *body, ") &", _WAIT.format(again=_word(folder / AGAIN), index=index, **codes)]
    header = ["#!/usr/bin/env bash", *scheduler.header(job_name(folder), folder, count or 1)]
    return "\n\n".join(["\n".join(header), "\n".join(_opening(scheduler, folder)), *body]) + "\n"


def worker_script(
    scheduler: Scheduler, folder: Path, kernels: Path, address: str, keys: Path, cpu_workers: int, gpus: int
) -> str:
    site = scheduler.site
    args = [address, "--keys", keys, "--cpu-workers", cpu_workers, "--gpus", gpus]
    if site.interface:
        args += ["--interface", site.interface]
    if not site.memory:
        args.append("--fit-memory")
    return script(scheduler, folder, kernels, ["-m", "cluster.node", *args])


def again_script(scheduler: Scheduler, folder: Path, count: int = 1) -> str:
    """The script by which one of so many jobs queues itself again."""
    submitter = shutil.which(scheduler.submitter) or f"/usr/bin/{scheduler.submitter}"
    return _AGAIN.format(
        folder=_word(folder),
        job_variables=JOB_VARIABLES,
        site_variables=SITE_VARIABLES,
        single=_word(scheduler.single),
        index=_word(scheduler.index),
        commands=_word(Path(submitter).absolute().parent),
        submit=_indented(_submit_again(scheduler, count)),
        array_id=scheduler.array_id,
        come_back=_indented(scheduler.come_back),
        cancelled=CANCELLED,
    )


def _submit_again(scheduler: Scheduler, count: int) -> str:
    job = '"$PWD/job-$index.sh"'
    most = scheduler.site.jobs_at_once
    if not most or count <= most:
        return scheduler.submit_line(job)
    after_both = scheduler.submit_line(job, scheduler.after(["$own", "$earlier"]))
    after_own = scheduler.submit_line(job, scheduler.after(["$own"]))
    return _IN_TURN.format(most=most, after_both=after_both, after_own=after_own)


def _indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.splitlines())


def _opening(scheduler: Scheduler, folder: Path) -> Iterator[str]:
    log = scheduler.log(folder)
    if log:
        yield f"exec >>{log} 2>&1"
    yield f'export {JOB_VARIABLE}="{scheduler.job_id}"'
    submitter = shutil.which(scheduler.submitter)
    if submitter:
        yield "# A job may start with a bare environment, in which the scheduler's own commands would not work."
        yield f'export PATH="$PATH":{_word(Path(submitter).absolute().parent)}'
        for name in filter(re.compile(SITE_VARIABLES).fullmatch, sorted(os.environ)):
            yield f"[[ ${name} ]] || export {name}={_word(os.environ[name])}"


def _hooks(setup: str) -> Iterator[str]:
    """Define `module` and `conda activate` if the setup uses them, since only a login shell has these functions."""
    if re.search(r"\b(module|ml) ", setup):
        yield _MODULES.format(init=_word(Path(os.environ.get("MODULESHOME", "/usr/share/modules"), "init/bash")))
    for name, hook in _HOOKS.items():
        if re.search(rf"\b{name} +(de)?activate", setup):
            path = shutil.which(name) or os.environ.get("CONDA_EXE" if name == "conda" else "MAMBA_EXE", name)
            yield _HOOK.format(name=name, hook=hook, path=_word(path))


def _word(text: object) -> str:
    return shlex.quote(str(text))

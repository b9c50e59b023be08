"""Which rank of which launch this process is, by what its launcher put in the environment."""

import os
from pathlib import PurePath
from typing import NamedTuple

from tensord._errors import InvalidError

# The innermost launcher comes first: SLURM starts mpirun or torchrun, and not the reverse.
_RANKS = ("RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")

# These are the same for all ranks, unless torchrun was started apart on each machine.
_JOB = (
    *("SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"),
    *("PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PMI_JOBID", "PMI_KVSNAME"),
)
_RENDEZVOUS = ("TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT")


class Rank(NamedTuple):
    worker: int
    launch: str


def find() -> Rank | None:
    """None if no launcher started this process."""
    environ = os.environ
    source = next((name for name in _RANKS if environ.get(name)), None)
    if source is None:
        return None
    if not environ[source].isdecimal():
        raise InvalidError(f'worker="auto" needs a rank, but {source} is {environ[source]!r}')
    if source != "RANK":
        marks = [environ.get(name) for name in _JOB]
    else:
        marks = [environ.get(name) for name in ("SLURM_JOB_ID", *_RENDEZVOUS)]
        if environ.get("GROUP_WORLD_SIZE") == "1":
            # On one machine the ranks share a folder, which is new for each attempt.
            marks.append(str(PurePath(environ.get("TORCHELASTIC_ERROR_FILE", "")).parent.parent))
    return Rank(int(environ[source]), ascii(marks))

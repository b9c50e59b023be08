"""Runs each job of test_sweep.py under torchrun, forked from here so that PyTorch loads once."""

import json
import multiprocessing
import sys
from pathlib import Path

from torch.distributed.run import main as torchrun

codes = []
for number, arguments in enumerate(json.loads(sys.argv[1])):
    # The ranks meet in a file, since torchrun's own server would listen on every address.
    meeting = [
        "--rdzv-backend=c10d",
        "--rdzv-conf=store_type=file",
        f"--rdzv-endpoint={Path.cwd()}/meet{number}",
    ]
    options = ["--nproc-per-node=2", "--local-addr=127.0.0.1", "--log-dir=logs", *meeting]
    command = [*options, str(Path(__file__).with_name("sweep_job.py")), *arguments]
    job = multiprocessing.get_context("fork").Process(target=torchrun, args=[command])
    job.start()
    job.join()
    codes.append(job.exitcode)
print(json.dumps(codes))

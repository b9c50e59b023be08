"""One rank of a job in test_sweep.py. `allreduce` keeps the ranks in step, as gradients would."""

import argparse
import os
import signal

import tensord

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--seed", type=int)
parser.add_argument("--fate", choices=["finish", "raise", "kill"])
parser.add_argument("--checkpoint", type=int)
args = parser.parse_args()
rank = int(os.environ["RANK"])

td = tensord.connect()
with td.run(
    f"sweep/{args.lr}-{args.seed}",
    worker="auto",
    mode="append" if args.checkpoint else ("new", "replace", "append")[args.seed],
    attrs={"lr": args.lr, "seed": args.seed},
    resume_step=args.checkpoint,
) as run:
    for step in range(args.checkpoint or 0, 6):
        # The ranks disagree about which rate is best, so only their mean ranks the runs rightly.
        skew = (2 * rank - 1) * 8 * args.lr
        run.log(
            {"loss": 16 + abs(args.lr - 0.5) * 4 + args.lr + args.seed / 8 - 2 * step + skew}, step
        )
        td.allreduce(f"steps/{os.getppid()}", 1, 2)
        if step == 3 and args.fate == "raise" and rank == 1:
            raise FloatingPointError("the loss diverged")
        if step == 3 and args.fate == "kill" and rank == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        if step == 3 and args.fate != "finish":
            signal.pause()  # until torchrun ends it, as it would hang without its peer

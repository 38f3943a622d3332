"""`python -m stage_runner.cve ID [KERNEL]`: the lookup as a process of its own, for callers outside a stage."""

import sys

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.cve import CveAnswer
from stage_runner.cve import look_up

if __name__ == "__main__":
    try:
        answer = CveAnswer(found=look_up(sys.argv[1], next(iter(sys.argv[2:]), None)))
    except ProblemError as failure:
        answer = CveAnswer(error=failure.problem)
    sys.stdout.buffer.write(answer.model_dump_json(indent=1).encode() + b"\n")

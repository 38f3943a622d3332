"""`python -m stage_runner.coverage TASK_FOLDER`: where a task's uncovered code is, from its last frontier."""

import argparse
from pathlib import Path

from stage_runner.contracts.coverage import Frontier
from stage_runner.contracts.folder import TaskFolder
from stage_runner.documents import load


def describe(frontier: Frontier, top: int, only: str) -> list[str]:
    branches = frontier.totals.branches
    functions = [function for function in frontier.functions if only in f"{function.file} {function.name}"]
    unentered = sum(function.branches.total for function in functions if not function.entered)
    lines = [f"{branches.covered} of {branches.total} branches; {unentered} are in functions that were never entered"]

    lines.append("\nFunctions with the most uncovered branches (* never entered)")
    for function in functions[:top]:
        missing, mark = function.branches.total - function.branches.covered, " " if function.entered else "*"
        lines.append(f"{missing:6}/{function.branches.total:<5}{mark}{function.name}  {function.file}:{function.line}")

    lines.append("\nPublic functions never reached, by the branches behind them")
    unreached = [function for function in frontier.unreached if only in f"{function.file} {function.name}"]
    lines += [f"{function.behind:6} {function.name}: {function.reason}" for function in unreached[:top]]

    lines.append("\nBranches seen one way only, by the branches behind them")
    for branch in [branch for branch in frontier.blocked if only in f"{branch.file} {branch.function}"][:top]:
        condition = f"{branch.condition} in {branch.macro}" if branch.macro else branch.condition
        near = f"  [{branch.nearest[0].harness}/{branch.nearest[0].name[:8]}]" if branch.nearest else ""
        place = f"{branch.file}:{branch.line} {branch.function}"
        lines.append(f"{branch.behind:6} {place}: never {str(branch.missing).lower()}: {condition[:100]}{near}")
    return lines


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m stage_runner.coverage", description=__doc__)
    parser.add_argument("task_folder", type=Path)
    parser.add_argument("--top", type=int, default=25, help="lines in each list")
    parser.add_argument("--only", default="", metavar="TEXT", help="only files and functions with this in their name")
    options = parser.parse_args()
    if not (path := TaskFolder(options.task_folder).frontier).is_file():
        parser.error(f"{path} does not exist: that is no task's folder, or the task has not finished a round")
    print("\n".join(describe(load(path, Frontier), options.top, options.only)))

"""optimization_report.json: the result of a search, and all that is needed to carry one on."""

import math
from pathlib import Path
from statistics import fmean

from pydantic import ValidationError

from stage_runner.contracts.base import Document, Model, ProblemError
from stage_runner.contracts.models import PromptVariant, Temperature

MAX_REPORT_BYTES = 256 << 20
Z_95 = 1.96


class Recipe(Model):
    """Fields of a job."""

    prompt: PromptVariant
    temperature: Temperature

    def __str__(self) -> str:
        return f"{self.prompt} at {self.temperature:g}"


class Measure(Model):
    success: bool
    score: float = 0  # from 0 to 1, by kind: such as the share of branches covered
    retries: int = 0
    tokens: int = 0
    cost: float | None = None
    seconds: float = 0
    reason: str = ""  # why it is no success


class Trial(Model):
    key: str  # of the whole job, so that a changed case or option is measured anew
    case: str
    recipe: Recipe | None  # None: with no model
    job_id: str
    measure: Measure | None = None  # None until it has ended


class Figures(Model):
    recipe: Recipe | None
    trials: int
    successes: int
    success_rate: float
    success_interval: tuple[float, float]  # Wilson's, at 95%
    mean_score: float
    mean_retries: float
    mean_tokens: float
    tokens: int
    cost: float | None
    mean_seconds: float


class Report(Document):
    model: str | None = None
    complete: bool = False
    cases: int = 0
    cases_measured: int = 0  # with every recipe. The figures count only these
    best: Recipe | None = None
    recipes: list[Figures] = []  # the best first
    without_model: Figures | None = None
    notes: list[str] = []
    trials: list[Trial] = []


def read_report(path: Path) -> Report:
    try:
        with path.open("rb") as file:
            report = Report.model_validate_json(file.read(MAX_REPORT_BYTES).decode("utf-8-sig"))
    except OSError as failure:
        raise ProblemError("bad_report", f"{path} cannot be read: {failure.strerror}.") from None
    except (ValidationError, UnicodeError):
        report = Report()
    if "trials" not in report.model_fields_set:
        raise ProblemError("bad_report", f"{path} is not a report of `harrow tune`.", "Name another file.")
    return report


def figures_of(recipe: Recipe | None, measures: list[Measure]) -> Figures:
    successes, costs = sum(each.success for each in measures), [e.cost for e in measures if e.cost is not None]
    return Figures(
        recipe=recipe,
        trials=len(measures),
        successes=successes,
        success_rate=successes / len(measures),
        success_interval=_wilson(successes, len(measures)),
        mean_score=fmean(each.score for each in measures),
        mean_retries=fmean(each.retries for each in measures),
        mean_tokens=fmean(each.tokens for each in measures),
        tokens=sum(each.tokens for each in measures),
        cost=sum(costs) if costs else None,
        mean_seconds=fmean(each.seconds for each in measures),
    )


def rank(report: Report, figures: list[Figures]) -> None:
    """Fills in the ranking, and says how far it can be trusted."""
    report.without_model = next((each for each in figures if each.recipe is None), None)
    report.recipes = sorted((each for each in figures if each.recipe), key=_merit)
    report.best, report.notes = None, []
    if not report.recipes:
        return
    first, baseline = report.recipes[0], report.without_model
    if not any(each.tokens for each in report.recipes):
        report.notes.append("No case needed the model, so no recipe is better than another. Try harder cases.")
    elif not first.successes and not first.mean_score:
        report.notes.append("No recipe succeeded on any case.")
    else:
        report.best = first.recipe
        if any(each.success_interval[1] >= first.success_interval[0] for each in report.recipes[1:]):
            report.notes.append("Its lead in successes may be chance. More cases, or --repeats, would tell.")
        if baseline and _merit(baseline)[:2] <= _merit(first)[:2]:
            report.notes.append("These cases do as well with no model.")


def _merit(figures: Figures) -> tuple[float, ...]:
    temperature = figures.recipe.temperature if figures.recipe else 0
    return -figures.success_rate, -round(figures.mean_score, 3), figures.mean_retries, figures.mean_tokens, temperature


def _wilson(successes: int, trials: int) -> tuple[float, float]:
    spread = Z_95 * math.sqrt(successes * (trials - successes) / trials + Z_95**2 / 4)
    low, high = ((successes + Z_95**2 / 2 + sign * spread) / (trials + Z_95**2) for sign in (-1, 1))
    return round(max(low, 0), 4), round(min(high, 1), 4)

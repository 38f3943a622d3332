"""That no rule blames the harness proves little: each new library has a contract that no rule foresaw."""

from stage_runner.contracts.crashes import Side
from stage_runner.crashes.proof import entrances, guesses, memory, outcomes
from stage_runner.crashes.proof.control import Outcomes, find_control
from stage_runner.crashes.proof.scene import Scene

# Each says what is missing, or nothing.
DEMANDS = (
    outcomes.went_on_in_doubt,
    memory.overruns_a_guess,
    memory.may_be_the_harnesss_to_free,
    entrances.takes_the_programmers_text,
    entrances.does_as_it_was_asked,
)


def prove(scene: Scene, claim: str, *, is_of_the_calls: bool = False) -> tuple[Side, str]:
    """`claim` says why the calls look right. Where they, and no data, make the crash, there can be no control."""
    if missing := next(filter(None, (demand(scene) for demand in DEMANDS)), ""):
        return "neither", missing
    if is_of_the_calls:
        return "library", claim
    guess = guesses.first_guess(scene)
    if guess and not guesses.is_of_the_data(scene.trace):
        return "neither", f"The harness had to guess {guess}, and a wrong guess could end like this."
    if (control := find_control(scene, _accepted(scene, guess))) is not None:
        return "library", f"{claim} The same calls run clean on another input, of {len(control)} bytes."
    if guess:
        return "neither", f"The harness had to guess {guess}, and no input was found with which these calls succeed."
    return "neither", "No input was found with which the same calls get as far and run clean, so they may be misuse."


def _accepted(scene: Scene, guess: str) -> Outcomes:
    """Calls that are set up wrongly still turn bad input away, so where the set-up is in doubt that shows nothing."""
    if guess:
        return (True,)
    may_be_the_set_up = scene.trace.crash_type == "null-dereference" or scene.trace.family == "abort"
    return (True, None) if may_be_the_set_up and scene.at_fault < len(scene.made) else (True, None, False)

"""The excess-risk bounds of the paper's Theorems 1 to 5, each given only if what can be checked of it holds."""

import math
from dataclasses import dataclass

import numpy as np

from ridgeid.backend import NUMPY, Array
from ridgeid.fitting.penalty import rate
from ridgeid.fitting.problem import Problem
from ridgeid.fitting.result import Bound, Condition

STATIONARY_SHARE = 0.01  # of the penalty: the longest subgradient that counts as zero
MOST_COSINE = 0.1  # between rows that count as nearly orthogonal
FALSE_ALARM = 1e-3  # the chance that data which meet an assumption fail its check
MOST_KURTOSIS = 1.0  # in excess of a Gaussian's, beyond sampling error; Laplace noise has 3
LEAST_BLOCK_COLUMNS = 256

_DESIGN = ("positive penalty", "centred inputs", "uncorrelated inputs")
_NEEDS = {
    1: (*_DESIGN, "light tails", "reasonable", "stationary"),
    2: (*_DESIGN, "light tails", "reasonable"),
    3: (*_DESIGN, "light tails", "reasonable", "stationary", "no biases", "square first layer", "orthogonal rows"),
    4: (*_DESIGN, "reasonable", "stationary"),
    5: (*_DESIGN, "light tails", "within q", "stationary"),
}
_THEOREMS = {"linear": (1, 2, 4, 5), "relu": (3,)}


@dataclass(frozen=True)
class Fitted:
    """What the theorems ask about."""

    problem: Problem
    x: Array
    residuals: Array
    penalty: float
    first_layer: Array
    second_layer: Array
    stationarity: float
    tau: float
    explained: float
    """The zero network's risk, less the fit's held-out or else training risk."""

    @property
    def norm(self) -> float:
        return float(max(np.abs(self.first_layer).sum(), np.abs(self.second_layer).sum()))

    @property
    def reasonable_norm(self) -> float:
        return math.sqrt(math.log(self.problem.rows))

    @property
    def q(self) -> float:
        multiple = max(math.ceil(self.norm / self.reasonable_norm), 1)
        return self.problem.options.norm_bound or multiple * self.reasonable_norm


def guarantees(fitted: Fitted) -> tuple[list[Condition], list[Bound], str]:
    """The conditions that were checked, the bounds that they allow, and a sentence on both."""
    activation = fitted.problem.options.activation
    if activation not in _THEOREMS:
        return [], [], f"No bound: the theorems cover linear and ReLU networks, not {activation}."
    conditions = _conditions(fitted)
    failed = [condition.name for condition in conditions if not condition.holds]
    bounds = [_bound(fitted, number) for number in _THEOREMS[activation] if not set(failed) & set(_NEEDS[number])]
    unmet = f" Not met: {', '.join(failed)}." if failed else ""
    if not bounds:
        return conditions, [], f"No bound: no theorem applies.{unmet}"
    names = f"Theorem{'s' * (len(bounds) > 1)} {', '.join(str(bound.theorem) for bound in bounds)}"
    return conditions, bounds, f"Conditional bounds from {names}, with a constant that is not known.{unmet}"


def _conditions(fitted: Fitted) -> list[Condition]:
    options, (rows, inputs) = fitted.problem.options, fitted.x.shape
    mean, correlation = _largest_mean_and_correlation(fitted.x)
    mean = 0.0 if options.biases else mean  # the biases centre them
    mean_limit, correlation_limit = _chance(inputs) / math.sqrt(rows), math.tanh(_chance(inputs**2) / math.sqrt(rows))
    deviations = fitted.residuals - fitted.residuals.mean()
    kurtosis = np.mean((deviations / deviations.std()) ** 4) - 3 if deviations.std() else 0.0
    kurtosis_limit = MOST_KURTOSIS + _chance(1) * math.sqrt(24 / rows)
    conditions = [
        Condition("positive penalty", fitted.penalty > 0, f"the penalty is {fitted.penalty:.3g}"),
        _at_most("centred inputs", "the largest mean, in standard deviations,", mean, mean_limit),
        _at_most("uncorrelated inputs", "the largest correlation", correlation, correlation_limit),
        _at_most("light tails", "the residuals' excess kurtosis", kurtosis, kurtosis_limit),
        _at_most("reasonable", "the larger l1 norm", fitted.norm, fitted.reasonable_norm),
        _at_most("stationary", "the shortest subgradient", fitted.stationarity, STATIONARY_SHARE * fitted.penalty),
    ]
    if options.activation == "linear":
        return [*conditions, _at_most("within q", "the larger l1 norm", fitted.norm, fitted.q)]
    used = fitted.first_layer[fitted.first_layer.any(axis=1)]
    return [
        *conditions,
        Condition("no biases", not options.biases, f"the network has {'biases' if options.biases else 'none'}"),
        Condition("square first layer", inputs == options.neurons, f"{inputs} inputs and {options.neurons} neurons"),
        _at_most("orthogonal rows", "the largest cosine between active rows", _largest_cosine(used.T), MOST_COSINE),
    ]


def _bound(fitted: Fitted, theorem: int) -> Bound:
    problem, penalty, rows = fitted.problem, fitted.penalty, fitted.problem.rows
    options = problem.options
    norm = fitted.q if theorem == 5 else fitted.reasonable_norm
    needed = rate("heavy-tail" if theorem == 4 else "oracle", rows, problem.parameters, options.tail)
    constant = penalty / (needed * (norm / fitted.reasonable_norm) ** 3)  # equation 15 has q³ for (log n)^(3/2)
    excess = 8 * penalty * norm + fitted.tau if theorem == 2 else 5 * penalty * norm
    excess *= problem.data_risk_unit / problem.risk_unit
    noise = f"has tails no heavier than exp(-c t^(1/{options.tail:g}))" if theorem == 4 else "is Gaussian"
    assumed = [
        f"the constant, which depends on the distributions of inputs and noise, is at most {constant:.3g}",
        f"the true function is a {options.activation} network of this width with both l1 norms at most {norm:.3g}",
        "the rows are independent, and the inputs are independent and sub-Gaussian",
        f"the noise is independent of the inputs and {noise}",
    ]
    if theorem == 3:
        assumed.append(
            "each active row of the true network is nearly orthogonal to the other rows of it and of the fit"
        )
    if options.biases or options.standardize:
        assumed.append("the means and scales of the data are the true ones")
    if options.penalty is None or (theorem == 5 and options.norm_bound is None):
        assumed.append("what was chosen from the data (by default the penalty and q) may be taken as fixed beforehand")
    doubt = None
    if fitted.explained > excess:
        doubt = (
            "the zero network is also a reasonable stationary point, and its risk is above this fit's by more than the "
            "bound, so an assumption fails; most likely the constant is larger"
        )
    probability = 1 - (1 if theorem in (2, 4) else 0.5) / rows
    return Bound(theorem, excess, probability, constant, list(_NEEDS[theorem]), assumed, doubt)


def _at_most(name: str, what: str, value: float, limit: float) -> Condition:
    return Condition(name, bool(value <= limit), f"{what} is {value:.3g}, and may be {limit:.3g}")


def _chance(count: int) -> float:
    """A level that the largest of so many standard Gaussians rarely passes."""
    return math.sqrt(2 * math.log(2 * count / FALSE_ALARM))


def _largest_mean_and_correlation(x: Array) -> tuple[float, float]:
    means, varying = x.mean(axis=0), np.ptp(x, axis=0) > 0
    deviations = x[:, varying]
    deviations -= means[varying]
    spreads = np.sqrt(np.einsum("ij,ij->j", deviations, deviations) / len(x))
    largest = math.inf if means[~varying].any() else np.abs(means[varying] / spreads).max(initial=0)
    return float(largest), _largest_cosine(deviations)


def _largest_cosine(columns: Array) -> float:
    lengths, count, largest = np.sqrt(np.einsum("ij,ij->j", columns, columns)), columns.shape[1], 0.0
    for block in NUMPY.blocks(count, NUMPY.block_elements // LEAST_BLOCK_COLUMNS):
        cosines = columns[:, block].T @ columns / lengths[block, None] / lengths
        largest = max(largest, np.abs(np.triu(cosines, block.start + 1)).max(initial=0))
    return float(largest)

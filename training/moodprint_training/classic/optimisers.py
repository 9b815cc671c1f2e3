"""Whale optimisation, particle swarm and random search. Each minimises a cost over the cube [-1, 1]^n."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Position = NDArray[np.float64]
CostFunction = Callable[[Position], float]


@dataclass(frozen=True)
class SearchBudget:
    """Every optimiser calls the cost exactly `population * iterations` times."""

    population: int
    iterations: int


SDCN_BUDGET = SearchBudget(5, 5)  # SDCN's, for each SVM and for the tree
SIZE_BUDGET, WEIGHT_BUDGET = SearchBudget(4, 4), SearchBudget(10, 15)  # WOA-BPNN's


@dataclass
class SearchResult:
    """The best position so far, its cost, and the best cost after each iteration."""

    best_position: Position
    cost: float = np.inf
    cost_history: list[float] = field(default_factory=list)

    def evaluate_positions(self, cost: CostFunction, positions: Position) -> NDArray[np.float64]:
        costs = np.nan_to_num([cost(position) for position in positions], nan=np.inf)
        if costs.min() < self.cost:
            self.best_position, self.cost = positions[costs.argmin()].copy(), float(costs.min())
        self.cost_history.append(self.cost)
        return costs


Optimiser = Callable[[CostFunction, int, SearchBudget, Generator], SearchResult]


def run_whale_optimisation(
    cost: CostFunction, dimension_count: int, budget: SearchBudget, rng: Generator
) -> SearchResult:
    """Mirjalili and Lewis's algorithm, as in equations 10 to 17 of the SDCN paper."""
    whales = rng.uniform(-1, 1, (budget.population, dimension_count))
    result = SearchResult(whales[0])
    result.evaluate_positions(cost, whales)
    for a in np.linspace(2, 0, budget.iterations - 1, endpoint=False):
        r1, r2 = rng.random((2, *whales.shape))
        p, spiral_phase = rng.random((2, budget.population, 1))
        A, C, l = 2 * a * r1 - a, 2 * r2, 2 * spiral_phase - 1  # noqa: E741  (the papers' names)
        leader = np.where(
            np.abs(A) < 1, result.best_position, whales[rng.integers(len(whales), size=len(whales))]
        )
        encircling = leader - A * np.abs(C * leader - whales)
        spiral = result.best_position + np.abs(result.best_position - whales) * np.exp(l) * np.cos(
            2 * np.pi * l
        )
        whales = np.where(p < 0.5, encircling, spiral).clip(-1, 1)
        result.evaluate_positions(cost, whales)
    return result


def run_particle_swarm(
    cost: CostFunction, dimension_count: int, budget: SearchBudget, rng: Generator
) -> SearchResult:
    """Equations 7 and 8 of the SDCN paper, with the second term attracting to the global best."""
    inertia, acceleration = 0.6, 1.5
    particles = rng.uniform(-1, 1, (budget.population, dimension_count))
    velocities = rng.uniform(-0.2, 0.2, particles.shape)
    result = SearchResult(particles[0])
    personal_best, personal_best_cost = particles.copy(), result.evaluate_positions(cost, particles)
    for _ in range(budget.iterations - 1):
        s1, s2 = rng.random((2, *particles.shape))
        attraction = s1 * (personal_best - particles) + s2 * (result.best_position - particles)
        velocities = inertia * velocities + acceleration * attraction
        particles = (particles + velocities).clip(-1, 1)
        costs = result.evaluate_positions(cost, particles)
        improved = costs < personal_best_cost
        personal_best[improved], personal_best_cost[improved] = particles[improved], costs[improved]
    return result


def run_random_search(
    cost: CostFunction, dimension_count: int, budget: SearchBudget, rng: Generator
) -> SearchResult:
    """Uniform sampling: the baseline for the other two optimisers."""
    result = SearchResult(np.zeros(dimension_count))
    for _ in range(budget.iterations):
        result.evaluate_positions(cost, rng.uniform(-1, 1, (budget.population, dimension_count)))
    return result


def scale_logarithmically(coordinate: float, low: float, high: float) -> float:
    """Map `coordinate` in [-1, 1] to a value between the positive bounds `low` and `high`."""
    return float(low * (high / low) ** ((coordinate + 1) / 2))

import numpy as np
import pytest

from moodprint_training.classic.optimisers import (
    SearchBudget,
    run_particle_swarm,
    run_random_search,
    run_whale_optimisation,
    scale_logarithmically,
)

# Whale optimisation is biased towards the origin, so the minimum is shifted.
CENTRE = np.array([0.3, -0.45])


def sphere(position):
    return float(np.square(5 * (position - CENTRE)).sum())


def rastrigin(position):
    x = 5.12 * (position - CENTRE)
    return float((x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum())


def ackley(position):
    x = 32 * (position - CENTRE)
    return float(
        20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2))) - np.exp(np.cos(2 * np.pi * x).mean())
    )


def rosenbrock(position):
    x, y = 2 * position
    return float((1 - x) ** 2 + 100 * (y - x**2) ** 2)


def compute_median_cost(optimiser, function):
    return np.median(
        [optimiser(function, 2, SearchBudget(20, 80), np.random.default_rng(s)).cost for s in range(7)]
    )


@pytest.mark.parametrize("optimiser", [run_whale_optimisation, run_particle_swarm])
@pytest.mark.parametrize("function", [sphere, rastrigin, ackley, rosenbrock])
def test_beats_random_search_on_standard_functions(optimiser, function):
    assert compute_median_cost(optimiser, function) < compute_median_cost(run_random_search, function)


@pytest.mark.parametrize("optimiser", [run_whale_optimisation, run_particle_swarm])
@pytest.mark.parametrize("function", [sphere, rastrigin, ackley])
def test_finds_the_minimum_of_the_unshifted_functions(optimiser, function):
    assert compute_median_cost(optimiser, lambda position: function(position + CENTRE)) < 1e-3


@pytest.mark.parametrize("optimiser", [run_whale_optimisation, run_particle_swarm, run_random_search])
@pytest.mark.parametrize("budget", [SearchBudget(1, 1), SearchBudget(1, 4), SearchBudget(6, 5)])
def test_search_uses_exact_budget_within_bounds_and_keeps_best(optimiser, budget):
    visited = []

    def compute_cost(position):
        visited.append(position.copy())
        return position.sum()  # the minimum is in a corner, which exercises the bounds

    search = optimiser(compute_cost, 3, budget, np.random.default_rng(0))
    assert len(visited) == budget.population * budget.iterations
    assert np.abs(visited).max() <= 1
    assert search.cost == search.best_position.sum() == min(map(np.sum, visited))
    assert search.cost_history == sorted(search.cost_history, reverse=True)
    assert len(search.cost_history) == budget.iterations


@pytest.mark.parametrize("optimiser", [run_whale_optimisation, run_particle_swarm, run_random_search])
def test_nan_cost_is_never_best(optimiser):
    search = optimiser(
        lambda x: np.nan if x[0] < 0 else x[0], 1, SearchBudget(8, 5), np.random.default_rng(0)
    )
    assert search.best_position[0] >= 0


def test_scale_is_logarithmic():
    assert [scale_logarithmically(coordinate, 1, 100) for coordinate in (-1, 0, 1)] == pytest.approx(
        [1, 10, 100]
    )

"""The chain's rules, without a cluster."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ssel_dask.chain.companions import all_others, most_correlated, unit_profiles
from ssel_dask.chain.history import next_active
from ssel_dask.chain.plan import name_order, plan_sweep
from ssel_dask.chain.stitch import best_iteration
from ssel_dask.chain.stopping import after_baseline, after_sweep, change_score, on_resume


def walk(sweeps, tol=0.0, patience=2, start=None):
    progress, states = start or after_baseline([0.5], [1], [0]), []
    for r2, delta in sweeps:
        progress = after_sweep(progress, [r2], [1], delta, [0], tol=tol, patience=patience, stable=3)
        states.append(progress)
    return states


def test_order_ignores_ascii_case_and_puts_punctuation_first():
    names = ["_z", ".a", "1", "A", "a", "a_b", "a.b", "a1", "ab", "B", "Zinc", "Ä"]
    assert sorted(names[4::-1] + names[:4:-1], key=name_order) == names


@given(st.lists(st.text("aB_.1", min_size=1, max_size=3), min_size=1, max_size=6, unique=True), st.data())
def test_plans_follow_the_recurrences(names, data):
    active = sorted(data.draw(st.sets(st.sampled_from(range(len(names))))))
    for sweep in ("jacobi", "gauss-seidel"):
        steps, done = plan_sweep(sweep, 4, names, all_others(range(len(names)), active)), set()
        for step in steps:
            assert set(step.companions) == set(active) - {step.target}
            assert step.fresh <= done
            assert step.prediction_iteration == 3
            for other in step.companions:
                earlier = sweep == "gauss-seidel" and name_order(names[other]) < name_order(
                    names[step.target]
                )
                assert step.training_iteration(other) == (4 if earlier else 3)
            done.add(step.target)
        assert len(done) == len(names)


@given(st.integers(0, 99), st.integers(0, 6))
def test_the_cap_keeps_the_most_correlated_with_ties_in_order(seed, cap):
    deliveries = np.random.default_rng(seed).normal(size=(6, 9))
    deliveries[4] = 5 - 3 * deliveries[1]
    profiles, candidates = unit_profiles(deliveries), np.array([4, 0, 1, 2, 5])
    strength = np.abs(np.corrcoef(deliveries)).round(9)
    for target, chosen in most_correlated(range(6), profiles, candidates, profiles[candidates], cap).items():
        ranked = sorted((c for c in candidates if c != target), key=lambda c: -strength[target, c])
        assert chosen == sorted(ranked[:cap])


def test_only_an_empty_gate_falls_back():
    assert next_active([], [], [0, 1, 2], [[0, 1, 2]], 1) == [0, 1, 2]
    assert next_active([], [], [0, 1, 2], [[1]], 2) == [1]
    assert next_active([0], [], [0, 1, 2], [[1]], 2) == []
    assert next_active([2], [0], [0, 1, 2], [[0, 1, 2]], 1) == [0, 2]


def test_delta_has_a_floor_of_one_and_skips_gaps():
    assert change_score(np.array([0.6, 22, np.nan]), np.array([0.1, 20, 1])) == 0.5
    assert change_score(np.array([0.1, -30]), np.array([0.1, -20])) == 0.5


def test_each_counter_resets_when_its_condition_fails():
    states = walk([(0.5, 1), (0.6, 2), (0.55, 2), (0.58, 3)])
    assert [state.strikes for state in states] == [1, 0, 1, 2]
    assert [state.divergence_strikes for state in states] == [0, 1, 0, 1]
    assert [state.stop for state in states] == [None, None, None, "not_improving"]


def test_stop_checks_run_in_order():
    sweeps = [(0.6, 1), (0.1, 2)]
    assert walk(sweeps, tol=2.1, patience=1)[1].stop == "tol"
    assert walk(sweeps, tol=2.0, patience=1)[1].stop == "diverging"


def test_resume_forgets_strikes_and_history():
    last = walk([(0.4, 0.1), (0.4, 0.123456784)])[-1]
    resumed = on_resume(last, [0.7], [0, 1])
    assert (resumed.active, resumed.history, resumed.stop) == ([0, 1], [], None)
    (after,) = walk([(0.6, 0.123456782)], start=resumed)
    assert (after.iteration, after.strikes, after.divergence_strikes) == (3, 1, 1)


def test_the_stitch_rounds_all_but_the_baseline():
    assert best_iteration([0.50002, 0.50004]) == 0
    assert best_iteration([0.50008, 0.50006]) == 1
    assert best_iteration([0.1, 0.50001, 0.50004]) == 1

import numpy as np
import pytest

from svyblend.methods.model_matrix import Block, ModelMatrix, intercept


@pytest.mark.parametrize(("levels", "numbers"), [(5, 2), (5, 40), (300, 3)])
def test_products_and_newton_steps_equal_dense_algebra(levels, numbers):
    generator, rows = np.random.default_rng(levels + numbers), 2500
    blocks = [intercept(rows), Block(generator.integers(-1, levels, rows), levels)]
    design = ModelMatrix.of([*blocks, *map(Block.of_numbers, generator.normal(size=(numbers, rows)))]).slice(
        7, rows
    )
    dense, weights = design.to_sparse().toarray(), generator.random(rows - 7)
    ridge, right = generator.random((2, design.width))
    gram = dense.T * weights @ dense
    np.testing.assert_allclose(design.gram(weights), gram, atol=1e-9)
    np.testing.assert_allclose(design.totals(weights), weights @ dense, atol=1e-9)
    np.testing.assert_allclose(design.dot(right), dense @ right, atol=1e-9)
    step = design.newton_system(weights, ridge).solve(right)
    np.testing.assert_allclose(step, np.linalg.solve(gram + np.diag(ridge), right), rtol=1e-5, atol=1e-8)

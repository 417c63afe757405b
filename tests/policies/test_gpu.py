import numpy as np
import pytest
import torch

from pmt_ray.policies.cnn import NatureCnn

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("batch", [1, 16])
def test_the_cnn_on_a_gpu_gives_the_features_that_it_does_on_a_cpu(batch):
    rng = np.random.default_rng(0)
    shapes = [(32, 4, 8, 8), (64, 32, 4, 4), (64, 64, 3, 3), (512, 3136)]
    weights = [(rng.normal(size=shape) * np.sqrt(2 / np.prod(shape[1:]))).astype(np.float32) for shape in shapes]
    weights[0] /= 255
    biases = [rng.normal(0, 0.1, shape[0]).astype(np.float32) for shape in shapes]
    images = rng.integers(256, size=(batch, 84, 84, 4), dtype=np.uint8)

    on_cpu, on_gpu = (NatureCnn(weights, biases, (4, 84, 84), device) for device in ("cpu", "cuda"))
    features = on_gpu(images)
    assert torch.cuda.memory_allocated() > sum(weight.nbytes for weight in weights)
    assert features.max() > 1
    np.testing.assert_allclose(features, on_cpu(images), atol=2e-5)
    np.testing.assert_array_equal(features, on_gpu(images))

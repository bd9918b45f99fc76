"""PyTorch: a collate function that pads, and datasets that split themselves among loader workers and ranks."""

from pybridge.adapters.extras import require

require("torch", "torch")

from pybridge.adapters.torch.loading import TorchDataset, to_torch  # noqa: E402
from pybridge.adapters.torch.tensors import collate, to_tensors  # noqa: E402

__all__ = ["TorchDataset", "collate", "to_tensors", "to_torch"]

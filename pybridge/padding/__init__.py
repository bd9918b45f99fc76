"""Makes batches from tables: options, the plan of sizes and cuts, the copying, masks, and `unpad`."""

from pybridge.padding.options import Bound, PadOptions
from pybridge.padding.padder import Padder, pad
from pybridge.padding.unpadding import unpad

__all__ = ["Bound", "PadOptions", "Padder", "pad", "unpad"]

"""Which CPU kernels TensorFlow runs: choosing, loading, listing and timing them. See docs/kernels.md."""

from fxstack._core.errors import BadInputError

STOCK, ONEDNN, OURS = BACKENDS = ("stock", "onednn", "fxstack")
SETTING = "FXSTACK_KERNELS"
SHORT = "short"  # the model in step.py
MODELS = (SHORT, "resnet50", "bert-pretrain")


class KernelsError(BadInputError):
    """The kernels that were asked for cannot be used. The message says why."""

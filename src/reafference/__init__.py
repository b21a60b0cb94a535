"""Learn a robot's sensorimotor models from its own logs.

Names load on first use, so a program that only streams a saved model never imports what fits one.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reafference.detect.disturbance import DisturbanceDetector as DisturbanceDetector
    from reafference.detect.fall import FallPredictor as FallPredictor
    from reafference.detect.motion import MotionDetector as MotionDetector
    from reafference.errors import InputError as InputError
    from reafference.export.header import export_c as export_c
    from reafference.forward.low_rank import LowRankForwardModel as LowRankForwardModel
    from reafference.forward.sparse import SparseForwardModel as SparseForwardModel
    from reafference.forward.transitions import transitions as transitions
    from reafference.logs.fleet import open_fleet as open_fleet
    from reafference.logs.read import read_log as read_log
    from reafference.runtime.model_file import load as load
    from reafference.runtime.model_file import save as save
    from reafference.runtime.monitor import Monitor as Monitor
    from reafference.slowness.adaptive import AdaptiveVolterra as AdaptiveVolterra
    from reafference.slowness.embedding import DelayEmbedding as DelayEmbedding
    from reafference.slowness.eta import eta as eta
    from reafference.slowness.guided import GuidedFilter as GuidedFilter
    from reafference.slowness.recalibration import RecalibratingStream as RecalibratingStream
    from reafference.slowness.sfa import SFA as SFA
    from reafference.slowness.slow_filter import SlowFilter as SlowFilter

_MODULES = {
    "AdaptiveVolterra": "slowness.adaptive",
    "DelayEmbedding": "slowness.embedding",
    "DisturbanceDetector": "detect.disturbance",
    "FallPredictor": "detect.fall",
    "GuidedFilter": "slowness.guided",
    "InputError": "errors",
    "LowRankForwardModel": "forward.low_rank",
    "Monitor": "runtime.monitor",
    "MotionDetector": "detect.motion",
    "RecalibratingStream": "slowness.recalibration",
    "SFA": "slowness.sfa",
    "SlowFilter": "slowness.slow_filter",
    "SparseForwardModel": "forward.sparse",
    "eta": "slowness.eta",
    "export_c": "export.header",
    "load": "runtime.model_file",
    "open_fleet": "logs.fleet",
    "read_log": "logs.read",
    "save": "runtime.model_file",
    "transitions": "forward.transitions",
}
__all__ = list(_MODULES)
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"reafference has no {name!r}; it has {', '.join(_MODULES)}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__

from .alarms.disturbance.estimator import DisturbanceDetector as DisturbanceDetector
from .alarms.fall.estimator import FallPredictor as FallPredictor
from .alarms.monitor import Monitor as Monitor
from .core.model_file import load as load
from .core.model_file import save as save
from .errors import InputError as InputError
from .export.header import export_c as export_c
from .filters.adaptive.estimator import AdaptiveVolterra as AdaptiveVolterra
from .filters.adaptive.recalibration import RecalibratingStream as RecalibratingStream
from .filters.guided.estimator import GuidedFilter as GuidedFilter
from .filters.loop.estimator import LoopFilter as LoopFilter
from .filters.loop.excitation import excitation as excitation
from .filters.slow_filter import SlowFilter as SlowFilter
from .forward.flow.estimator import FlowForwardModel as FlowForwardModel
from .forward.low_rank.estimator import LowRankForwardModel as LowRankForwardModel
from .forward.motion.estimator import MotionDetector as MotionDetector
from .forward.pairing.transitions import transitions as transitions
from .forward.sparse.estimator import SparseForwardModel as SparseForwardModel
from .logs.fleet import open_fleet as open_fleet
from .logs.read import read_log as read_log
from .sfa.embedding import DelayEmbedding as DelayEmbedding
from .sfa.estimator import SFA as SFA
from .sfa.eta import eta as eta
from .sfa.graph.estimator import GraphSFA as GraphSFA
from .sfa.hierarchy.estimator import HierarchicalSFA as HierarchicalSFA

__version__: str

"""What was measured in one run. These classes are the stored format: see `storage`.

Times are in seconds, and moments count from the start of the run. A new field needs a default,
so that older files still open.
"""

from __future__ import annotations

from dataclasses import dataclass, field

Setting = str | float | bool | None
MIN_STEPS = 5  # measured ones, for a verdict


@dataclass(frozen=True)
class Frame:
    package: str  # empty for the user's own code
    file: str
    function: str
    line: int
    calls: tuple[str, ...] = ()  # the names that this line calls
    call: str = ""  # the call in progress as it is written, such as `tf.convert_to_tensor`
    video: str = ""  # the library with which this line decodes video
    never_seeks: bool = False  # If it reads a video, it does so from the first frame.

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def is_users(self) -> bool:
        return not self.package


@dataclass(frozen=True)
class Sample:
    """The sum of all the samples of one stack.

    The role is `fetch` or `loop` for the training thread, in or out of the loader; `thread` for
    its other threads; `worker` for its child processes. The period is `start`, `steps` (measured
    ones), `pause` (between two steps) or `end`.

    The state is what the probe knew about the training thread: `training` in a compiled training
    function, `no_gradients` while gradients were off, or `collecting` in the garbage collector.
    `device` is what JAX was computing meanwhile: `training`, or `other`, in which case the stack
    and the state are those that sent the work.
    """

    role: str
    period: str
    stack: tuple[int, ...]  # into the rank's frames, outermost first
    count: int
    seconds: float
    running: float = 0.0
    queueing: float = 0.0  # ready to run, with no core free
    state: str = ""
    device: str = ""
    quarter: int = 0  # of the measured steps, from 0 to 3
    in_stall: bool = False  # during a step that took far longer than most
    is_after_update: bool = False


@dataclass(frozen=True)
class Step:
    start: float
    seconds: float
    fetch: float = 0.0  # what the training thread spent in the loader
    wait: float = 0.0  # the part of that in which the model's device had nothing to do
    fetch_running: float = 0.0
    backward: float = 0.0
    pause_before: float = 0.0
    opens_epoch: bool = False
    has_new_shape: bool = False
    is_warm_up: bool = False
    is_replayed: bool = False
    batches: int = 1  # more with gradient accumulation
    is_stall: bool = False
    after_update: float = 0.0  # from the weights' update to the end of the step

    @property
    def is_measured(self) -> bool:
        return not self.is_warm_up and not self.is_replayed


@dataclass(frozen=True)
class Stage:
    """A stage of a loader that times itself. Times are for one batch, summed over threads."""

    name: str
    kind: str
    seconds: float
    running: float | None = None
    parallelism: int = 1
    where: str = ""
    operation: str = ""  # the one most likely to be costly, such as DecodeJpeg
    is_random: bool = False  # so caching its output would change what is trained


@dataclass(frozen=True)
class Loader:
    kind: str
    workers: int = 0
    collate: str = ""
    stages: tuple[Stage, ...] = ()
    repeats_in_workers: bool = False  # an IterableDataset that each worker would read whole
    is_drop_in: bool = False


@dataclass(frozen=True)
class Site:
    """A layer class or a function of the model. Figures are for one step, over all its calls.

    The kind is `layer`, `code` (the user's), `optimizer`, `loop` (outside the model), `sync` or
    `copy`. `least` is what its arithmetic and memory traffic need at the machine's measured best,
    and `fixed` is the part of its time that a larger batch would not lengthen.
    """

    name: str
    kind: str
    forward: float
    backward: float = 0.0
    where: str = ""
    members: tuple[str, ...] = ()
    calls: float = 0.0
    operations: float = 0.0
    flops: float = 0.0
    bytes: float = 0.0
    least: float = 0.0
    fixed: float = 0.0
    is_pinned: bool = False

    @property
    def seconds(self) -> float:
        return self.forward + self.backward


@dataclass(frozen=True)
class ThreadTrial:
    used: int
    fitting: int
    time_ratio: float  # of the model's arithmetic with `fitting` threads to that with `used`


@dataclass(frozen=True)
class Switch:
    """A setting that slows the model down and was on during the steps."""

    name: str
    where: str = ""  # the user's line that turned it on
    time_ratio: float | None = None  # of the affected work without it to with it, if measured
    seconds: float = 0.0  # a further cost for each step, which a timer measured


@dataclass(frozen=True)
class Memory:
    """A training process's memory in bytes, without its workers' or that of mapped files."""

    time: float
    host: int
    device: int = 0  # PyTorch's tensors on the GPU


@dataclass(frozen=True)
class Holder:
    """A variable of the script that grew from step to step."""

    name: str
    where: str  # the line that adds to it
    items_per_step: float
    bytes_per_item: float = 0.0
    keeps_graph: bool = False  # its tensors still have their autograd graph


@dataclass(frozen=True)
class Rank:
    """One training process, with its workers. If no step was found, it has only samples."""

    number: int = 0
    framework: str = ""
    device: str = "cpu"
    gpu: str = ""  # its UUID
    batch_size: int | None = None
    distinct_shapes: int = 0
    loader: Loader | None = None
    steps: tuple[Step, ...] = ()
    tail: float = 0.0  # from the last step to the end
    frames: tuple[Frame, ...] = ()
    samples: tuple[Sample, ...] = ()
    sites: tuple[Site, ...] = ()
    sites_are_complete: bool = True
    model_lines: tuple[str, ...] = ()  # the user's `file:line`s that compute the loss or the update
    thread_trial: ThreadTrial | None = None
    pinned_bytes_per_second: float | None = None
    steps_are_fetches: bool = False  # no backward pass was seen
    hidden_waits: str = ""  # why the waits for data could not be timed
    host: str = ""
    node: int | None = None  # the number that the launcher gave its machine
    job: str = ""  # the same for all ranks of one launch
    world_size: int = 1
    input_lines: tuple[str, ...] = ()  # the lines of the loop whose results the model is given
    update_lines: tuple[str, ...] = ()  # those that turn its results into its next arguments
    unused_lines: tuple[str, ...] = ()  # those whose autograd graph no backward pass used
    training_calls: tuple[tuple[int, ...], ...] = ()  # the stacks that computed gradients
    inference_calls: tuple[tuple[int, ...], ...] = ()  # those that ran a JAX model without them
    switches: tuple[Switch, ...] = ()
    memory: tuple[Memory, ...] = ()
    holders: tuple[Holder, ...] = ()
    # The script's flag for `num_workers` or `batch_size`, or its interval for a `file:line`.
    options: dict[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Reading:
    """The machine's load over a short interval. CPU use is in cores."""

    end: float
    seconds: float
    own: float = 0.0
    others: float = 0.0
    queueing: float = 0.0  # own threads waiting for a core
    throttled: float = 0.0  # the share of quota periods that were cut short
    disk_bytes_per_second: float = 0.0
    gpus: dict[str, float] = field(default_factory=dict)  # by UUID, the share of time busy


@dataclass(frozen=True)
class Machine:
    processor: str = ""
    cpus: int = 1
    quota: float | None = None
    memory: int = 0
    gpus: tuple[str, ...] = ()

    @property
    def cores(self) -> float:
        return min(self.cpus, self.quota or self.cpus)


@dataclass(frozen=True)
class Proof:
    """What reruns with a remedy measured. Times are of a step, one for each round.

    `losses` is `identical`, `rounding`, `close`, `different` or `unknown`.
    """

    remedy: str
    predicted: float | None = None
    before: tuple[float, ...] = ()
    after: tuple[float, ...] = ()
    losses: str = "unknown"
    loss_before: float | None = None
    loss_after: float | None = None
    caveat: str = ""
    failure: str = ""  # why it could not be measured
    was_contended: bool = False  # other processes competed for the CPU in some of the runs


@dataclass(frozen=True)
class Node:
    """One machine of a merged run. Times are for a step of its slowest rank."""

    name: str
    ranks: tuple[int, ...]
    machine: Machine
    step_seconds: float = 0.0
    wait_seconds: float = 0.0
    own_cores: float = 0.0
    other_cores: float = 0.0
    differences: tuple[str, ...] = ()  # the versions and settings that most nodes do not share


@dataclass(frozen=True)
class Videos:
    """What a few of the job's videos say. The last three are known only for stoker's own loader.

    The gains are how many times fewer frames would be decoded after packing, and with more clips.
    """

    keyframe_distance: float
    decoded_per_frame: float = 0.0
    packed_gain: float = 1.0
    clips_gain: float = 1.0


@dataclass(frozen=True)
class Run:
    """The ending is `finished`, `stopped` (by a step limit), `full`, `interrupted`, `failed` or
    `attached` (it was sampled from outside, and may still be running).
    """

    command: tuple[str, ...] = ()
    date: str = ""
    seconds: float = 0.0
    ending: str = "finished"
    machine: Machine = Machine()
    versions: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Setting] = field(default_factory=dict)
    ranks: tuple[Rank, ...] = ()
    readings: tuple[Reading, ...] = ()
    problems: tuple[str, ...] = ()
    proofs: tuple[Proof, ...] = ()
    nodes: tuple[Node, ...] = ()
    videos: Videos | None = None

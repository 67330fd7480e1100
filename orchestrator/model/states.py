"""The states of jobs, subtasks, attempts and calls, and the kinds of event. Their values are stored and printed."""

from enum import StrEnum, auto

# A job's own steps are stored as subtasks too, so that they have the same leases, retries and policies.
PLAN, PREFLIGHT, FINAL = STEPS = "@plan", "@preflight", "@final"


class JobState(StrEnum):
    PLANNING = auto()
    RUNNING = auto()
    WAITING = auto()
    SUCCEEDED = auto()
    PARTIAL = auto()
    FAILED = auto()
    CANCELLED = auto()


JOB_MOVING = (JobState.PLANNING, JobState.RUNNING)
JOB_ENDED = (JobState.SUCCEEDED, JobState.PARTIAL, JobState.FAILED, JobState.CANCELLED)


class Stage(StrEnum):
    """How far a job has come, in order."""

    FETCH = auto()  # it was submitted on a named repository, and has no files yet
    REQUIREMENTS = auto()
    PLAN = auto()
    APPROVAL = auto()
    FACTS = auto()
    PREFLIGHT = auto()
    WORK = auto()
    FINAL = auto()
    CONFIRM = auto()
    END = auto()


BEFORE_APPROVAL = (Stage.FETCH, Stage.REQUIREMENTS, Stage.PLAN)


class JobWait(StrEnum):
    """What a waiting job needs from a person."""

    APPROVAL = auto()
    ANSWER = auto()
    BUDGET = auto()
    ADMIN = auto()


class SubtaskKind(StrEnum):
    AGENT = auto()  # the plan gives it a brief
    COMMAND = auto()  # the plan gives it a command, so it has no agent
    RESOLVER = auto()  # it resolves the conflicts of an update's merge, before any other work
    PART = auto()  # an agent split it off its own subtask
    REPAIR = auto()  # it fixes what the final checks or the final review found
    ADDITION = auto()  # it works in what the user added to the task too late for any other agent
    STEP = auto()  # planning, preflight or the final checks


PLANNED = (SubtaskKind.AGENT, SubtaskKind.COMMAND, SubtaskKind.RESOLVER)
# These come after the plan's work and answer for the whole job, so they may change what other subtasks made.
REWORK = (SubtaskKind.REPAIR, SubtaskKind.ADDITION)


class SubtaskState(StrEnum):
    PENDING = auto()
    QUEUED = auto()
    RUNNING = auto()
    REVIEWING = auto()
    WAITING = auto()
    DONE = auto()
    FAILED = auto()
    SKIPPED = auto()
    CANCELLED = auto()


ACTIVE = (SubtaskState.QUEUED, SubtaskState.RUNNING, SubtaskState.REVIEWING)
UNFINISHED = (SubtaskState.PENDING, SubtaskState.WAITING, *ACTIVE)


class SubtaskWait(StrEnum):
    """What a waiting subtask needs. A job reports the first of these that any of its subtasks waits for."""

    ACCOUNT = auto()  # the API refuses the key, the account or the model, or stays down
    DISK = auto()  # its worker has no room for it, even without its idle caches
    BUDGET = auto()
    ANSWER = auto()
    FAULT = auto()  # the fault policy has asked a person to retry or skip it
    ENVIRONMENT = auto()  # the project's tests cannot run, so a person must retry it or let the job go on untested

    @property
    def for_job(self) -> JobWait:
        return JobWait(self) if self in (SubtaskWait.BUDGET, SubtaskWait.ANSWER) else JobWait.ADMIN


FAULTS = (SubtaskWait.FAULT, SubtaskWait.ENVIRONMENT)  # a person must retry or skip it


class AttemptOutcome(StrEnum):
    ACCEPTED = auto()
    REJECTED = auto()
    CONFLICT = auto()
    PROMOTED = auto()
    LOST = auto()
    SPLIT = auto()
    CANCELLED = auto()


class CallState(StrEnum):
    OPEN = auto()  # its worst case is reserved
    SETTLED = auto()
    ESTIMATED = auto()  # its final usage never arrived, but it may have been billed
    FREED = auto()  # the API refused it, so it cost nothing


class QuestionKind(StrEnum):
    ASK = auto()  # an agent's own question
    FACT = auto()  # a fact that the job's risk requires
    WIDEN = auto()  # whether a subtask may change more files
    FILTER = auto()  # whether a subtask may change git filters, or a file that agents saw only encrypted
    CRITERION = auto()  # whether a criterion that only a person can confirm is met
    REQUIREMENTS = auto()  # how to go on when the requirements cannot be read


class EventKind(StrEnum):
    # The job
    SUBMITTED = auto()
    JOB = auto()
    ROUTE = auto()
    WAITING = auto()
    PROGRESS = auto()
    LAYER_DONE = auto()
    JOB_DONE = auto()
    DELIVERED = auto()
    PULL_REQUEST = auto()
    TAKEN_OVER = auto()
    WARNING = auto()
    NOTICE_DROPPED = auto()

    # People
    APPROVED = auto()
    PLAN_REJECTED = auto()
    QUESTION = auto()
    ASSUMPTION = auto()
    ANSWER = auto()
    REVISED = auto()
    TOLD = auto()
    RESUMED = auto()

    # A subtask on its way
    CLAIMED = auto()
    INSTALLING = auto()
    TOOL_STARTED = auto()  # only for a call that must not be repeated
    TOOL = auto()
    API_ERROR = auto()
    REFUSAL = auto()
    WIDENED = auto()
    HANDED_IN = auto()
    GIVEN_BACK = auto()
    SENT_AGAIN = auto()
    HELD = auto()
    WOKEN = auto()

    # Evidence
    SETUP = auto()
    RUN = auto()
    CHECK = auto()
    CHECK_WITHOUT_CHANGE = auto()
    FLAKY = auto()
    VERDICT = auto()
    REVIEWERS = auto()

    # Each outcome of an attempt, and each last state of a subtask, has an event of the same name.
    ACCEPTED = auto()
    REJECTED = auto()
    CONFLICT = auto()
    PROMOTED = auto()
    LOST = auto()
    SPLIT = auto()
    CANCELLED = auto()
    DONE = auto()
    FAILED = auto()
    SKIPPED = auto()


FACTUAL = (QuestionKind.ASK, QuestionKind.FACT)  # the other kinds of question ask for a person's consent

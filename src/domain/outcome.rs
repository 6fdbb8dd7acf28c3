//! What became of a decision, a run and a step.

use super::string_enum::string_enum;

string_enum! {
    Outcome {
        Started = "STARTED",
        /// Every guard passed, for an automation that only observes.
        WouldStart = "WOULD_START",
        /// The run that an earlier event of its batch started does its work too.
        Batched = "BATCHED",
        /// The same, for an automation that only observes.
        WouldBatch = "WOULD_BATCH",
        Precondition = "SUPPRESSED_PRECONDITION",
        Budget = "SUPPRESSED_BUDGET",
        OwnOutput = "SUPPRESSED_OWN_OUTPUT",
        Loop = "SUPPRESSED_LOOP",
        SameSubject = "SUPPRESSED_SAME_SUBJECT",
        Cooldown = "SUPPRESSED_COOLDOWN",
        InFlight = "SUPPRESSED_IN_FLIGHT",
        DailyCap = "SUPPRESSED_DAILY_CAP",
        Quota = "SUPPRESSED_QUOTA",
        FailedToStart = "FAILED_TO_START",
        /// To be taken again, in place.
        Held = "HELD",
        Superseded = "SUPERSEDED",
        Discarded = "DISCARDED",
        /// A slot of the clock that passed while no server was running.
        Missed = "MISSED",
    }
}

impl Outcome {
    /// Whether it started a run, or would have if the automation were live.
    pub fn passed(self) -> bool {
        matches!(self, Self::Started | Self::WouldStart)
    }

    /// Whether it went with the event that started its batch's run, or would have started it.
    pub fn is_batched(self) -> bool {
        matches!(self, Self::Batched | Self::WouldBatch)
    }

    /// Whether a run has taken the event, alone or in a batch.
    pub fn has_run(self) -> bool {
        matches!(self, Self::Started | Self::Batched)
    }

    /// A decision with one of these outcomes cannot be taken again.
    pub fn is_started_or_held(self) -> bool {
        self.has_run() || self == Self::Held
    }

    /// These say nothing about the occurrence itself, so its redelivery is decided afresh.
    pub fn is_retaken_by_redelivery(self) -> bool {
        matches!(self, Self::FailedToStart | Self::Quota | Self::Missed)
    }

    /// These pass with time, so an automation may wait them out.
    pub fn is_a_limit(self) -> bool {
        matches!(self, Self::Cooldown | Self::InFlight | Self::DailyCap | Self::Quota)
    }
}

string_enum! {
    RunStatus {
        Queued = "QUEUED",
        Running = "RUNNING",
        Waiting = "WAITING",
        Success = "SUCCESS",
        Failed = "FAILED",
        TimedOut = "TIMED_OUT",
        /// The condition of every step ruled it out.
        Skipped = "SKIPPED",
        Cancelled = "CANCELLED",
    }
}

impl RunStatus {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Queued | Self::Running | Self::Waiting)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut)
    }
}

string_enum! {
    StepStatus {
        Running = "RUNNING",
        Retrying = "RETRYING",
        Waiting = "WAITING",
        /// It was interrupted, and may or may not have happened.
        Unknown = "OUTCOME_UNKNOWN",
        Success = "SUCCESS",
        Skipped = "SKIPPED",
        Failed = "FAILED",
        Cancelled = "CANCELLED",
    }
}

impl StepStatus {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Success | Self::Skipped | Self::Failed | Self::Cancelled)
    }
}

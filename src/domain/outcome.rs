//! What became of a decision, a run and a step.

use super::words::words;

words! {
    Outcome {
        Started = "STARTED",
        Precondition = "SUPPRESSED_PRECONDITION",
        Budget = "SUPPRESSED_BUDGET",
        OwnOutput = "SUPPRESSED_OWN_OUTPUT",
        SameSubject = "SUPPRESSED_SAME_SUBJECT",
        Cooldown = "SUPPRESSED_COOLDOWN",
        InFlight = "SUPPRESSED_IN_FLIGHT",
        DailyCap = "SUPPRESSED_DAILY_CAP",
        Quota = "SUPPRESSED_QUOTA",
        FailedToStart = "FAILED_TO_START",
    }
}

impl Outcome {
    /// These say nothing about the occurrence itself, so its redelivery is decided afresh.
    pub fn is_retaken_by_redelivery(self) -> bool {
        matches!(self, Self::FailedToStart | Self::Quota)
    }
}

words! {
    RunStatus {
        Queued = "QUEUED",
        Running = "RUNNING",
        /// Between two attempts at a step.
        Waiting = "WAITING",
        Success = "SUCCESS",
        Failed = "FAILED",
        TimedOut = "TIMED_OUT",
    }
}

impl RunStatus {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Queued | Self::Running | Self::Waiting)
    }
}

words! {
    StepStatus {
        Running = "RUNNING",
        Retrying = "RETRYING",
        Success = "SUCCESS",
        Failed = "FAILED",
    }
}

//! The error type of every layer. Its code is for programs and never changes; its message is for people.

use super::invalid::Invalid;
use super::string_enum::string_enum;

string_enum! {
    Code {
        InvalidRequest = "INVALID_REQUEST",
        InvalidFilters = "INVALID_FILTERS",
        InvalidInputs = "INVALID_INPUTS",
        InvalidTemplate = "INVALID_TEMPLATE",
        InvalidEvent = "INVALID_EVENT",
        SourceTargetMismatch = "SOURCE_TARGET_MISMATCH",
        TemplateRequired = "TEMPLATE_REQUIRED",
        TemplateUnavailable = "TEMPLATE_UNAVAILABLE",
        TargetRepositoryNotReachable = "TARGET_REPOSITORY_NOT_REACHABLE",
        RepositoryMismatch = "REPOSITORY_MISMATCH",
        CallbacksUnavailable = "CALLBACKS_UNAVAILABLE",
        CallbackNotRegistered = "CALLBACK_NOT_REGISTERED",
        NoAllowedProjects = "NO_ALLOWED_PROJECTS",
        TrackerNotConfigured = "TRACKER_NOT_CONFIGURED",
        JqlRejected = "JQL_REJECTED",
        Unauthenticated = "UNAUTHENTICATED",
        SignatureInvalid = "SIGNATURE_INVALID",
        BudgetExceeded = "BUDGET_EXCEEDED",
        Forbidden = "FORBIDDEN",
        AddressNotAllowed = "ADDRESS_NOT_ALLOWED",
        WorkspaceNotAllowed = "WORKSPACE_NOT_ALLOWED",
        NotGranted = "NOT_GRANTED",
        NotFound = "NOT_FOUND",
        MethodNotAllowed = "METHOD_NOT_ALLOWED",
        RequestTimeout = "REQUEST_TIMEOUT",
        Conflict = "CONFLICT",
        RepositoryInactive = "REPOSITORY_INACTIVE",
        TeamInactive = "TEAM_INACTIVE",
        AutomationDisabled = "AUTOMATION_DISABLED",
        EndpointDisabled = "ENDPOINT_DISABLED",
        SourceSwitchedOff = "SOURCE_SWITCHED_OFF",
        NotRetryable = "NOT_RETRYABLE",
        RunConflict = "RUN_CONFLICT",
        WebhookSignatureRequired = "WEBHOOK_SIGNATURE_REQUIRED",
        WebhookSigningNotConfigured = "WEBHOOK_SIGNING_NOT_CONFIGURED",
        PayloadTooLarge = "PAYLOAD_TOO_LARGE",
        UnsupportedMediaType = "UNSUPPORTED_MEDIA_TYPE",
        EventTypeMissing = "EVENT_TYPE_MISSING",
        TenantMissing = "TENANT_MISSING",
        RateLimited = "RATE_LIMITED",
        QuotaExceeded = "QUOTA_EXCEEDED",
        OptionDisabled = "OPTION_DISABLED",
        HostUnavailable = "HOST_UNAVAILABLE",
        Internal = "INTERNAL",
        TrackerUnavailable = "TRACKER_UNAVAILABLE",
        Unavailable = "UNAVAILABLE",
        // The trigger routes spell their codes their own way.
        TriggerBadSignature = "bad-signature",
        TriggerNotFound = "not-found",
        TriggerTemplateError = "template-error",
        TriggerError = "trigger_error",
    }
}

/// Why a request failed. It displays as the sentence that the API calls `detail`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub code: Code,
    /// The member of the request at fault, if one is.
    pub field: Option<String>,
    /// What is wrong, without the field's name, as a form shows it beside the field.
    pub message: String,
    /// Whether the sentence begins with the field's name. A message that reads alone does not need it.
    pub names_field: bool,
    /// When trying again may help, in seconds.
    pub retry_after: Option<u32>,
}

impl Code {
    pub fn because(self, sentence: impl Into<String>) -> Problem {
        Problem { code: self, field: None, message: sentence.into(), names_field: false, retry_after: None }
    }

    pub fn at(self, field: &str, message: impl Into<String>) -> Problem {
        self.of(Invalid::new(field, message))
    }

    pub fn of(self, invalid: Invalid) -> Problem {
        let field = Some(invalid.field).filter(|field| !field.is_empty());
        Problem { field, names_field: true, ..self.because(invalid.message) }
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.field.as_ref().filter(|_| self.names_field) {
            Some(field) => write!(f, "{field}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Problem {}

impl Problem {
    /// For what does not exist and for what the caller may not see, which must read the same.
    pub fn not_found(noun: &str) -> Self {
        Code::NotFound.because(format!("There is no such {noun}."))
    }

    /// Whether the server failed, so that the problem says nothing about the request or the work.
    pub fn is_server_fault(&self) -> bool {
        matches!(self.code, Code::Unavailable | Code::Internal)
    }

    /// Puts some words in front of the sentence.
    #[must_use]
    pub fn introduced_by(self, words: &str) -> Self {
        Self { message: format!("{words}{self}"), names_field: false, ..self }
    }

    /// Blames another field, and leaves the sentence as it is.
    #[must_use]
    pub fn blaming(self, field: &str) -> Self {
        Self { field: Some(field.to_owned()), ..self.introduced_by("") }
    }

    #[must_use]
    pub fn retry_in(self, wait: std::time::Duration) -> Self {
        Self { retry_after: Some((wait.as_secs_f64().ceil() as u32).max(1)), ..self }
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        Code::InvalidRequest.of(invalid)
    }
}

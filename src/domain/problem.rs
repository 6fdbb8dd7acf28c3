//! The error type of every layer. Its code is for programs and never changes; its message is for people.

use super::invalid::{Invalid, OffendingValue};
use super::string_enum::string_enum;

macro_rules! codes {
    ($($variant:ident = $word:literal => $status:literal,)+) => {
        string_enum! {
            Code { $($variant = $word),+ }
        }

        impl Code {
            /// The HTTP status of an answer with this code.
            pub const fn status(self) -> u16 {
                match self {
                    $(Self::$variant => $status),+
                }
            }
        }
    };
}

codes! {
    InvalidRequest = "INVALID_REQUEST" => 400,
    InvalidFilters = "INVALID_FILTERS" => 400,
    InvalidInputs = "INVALID_INPUTS" => 400,
    InvalidTemplate = "INVALID_TEMPLATE" => 400,
    InvalidEvent = "INVALID_EVENT" => 400,
    SourceTargetMismatch = "SOURCE_TARGET_MISMATCH" => 400,
    TemplateRequired = "TEMPLATE_REQUIRED" => 400,
    TemplateUnavailable = "TEMPLATE_UNAVAILABLE" => 400,
    TargetRepositoryNotReachable = "TARGET_REPOSITORY_NOT_REACHABLE" => 400,
    RepositoryMismatch = "REPOSITORY_MISMATCH" => 400,
    CallbacksUnavailable = "CALLBACKS_UNAVAILABLE" => 400,
    CallbackNotRegistered = "CALLBACK_NOT_REGISTERED" => 400,
    NoAllowedProjects = "NO_ALLOWED_PROJECTS" => 400,
    TrackerNotConfigured = "TRACKER_NOT_CONFIGURED" => 400,
    JqlRejected = "JQL_REJECTED" => 400,
    Unauthenticated = "UNAUTHENTICATED" => 401,
    SignatureInvalid = "SIGNATURE_INVALID" => 401,
    BudgetExceeded = "BUDGET_EXCEEDED" => 402,
    Forbidden = "FORBIDDEN" => 403,
    AddressNotAllowed = "ADDRESS_NOT_ALLOWED" => 403,
    WorkspaceNotAllowed = "WORKSPACE_NOT_ALLOWED" => 403,
    NotGranted = "NOT_GRANTED" => 403,
    NotFound = "NOT_FOUND" => 404,
    MethodNotAllowed = "METHOD_NOT_ALLOWED" => 405,
    RequestTimeout = "REQUEST_TIMEOUT" => 408,
    Conflict = "CONFLICT" => 409,
    ConfirmationRequired = "CONFIRMATION_REQUIRED" => 409,
    RepositoryInactive = "REPOSITORY_INACTIVE" => 409,
    TeamInactive = "TEAM_INACTIVE" => 409,
    AutomationDisabled = "AUTOMATION_DISABLED" => 409,
    EndpointDisabled = "ENDPOINT_DISABLED" => 409,
    SourceSwitchedOff = "SOURCE_SWITCHED_OFF" => 409,
    CannotFinish = "CANNOT_FINISH" => 409,
    HasDependents = "HAS_DEPENDENTS" => 409,
    NotRetryable = "NOT_RETRYABLE" => 409,
    RunConflict = "RUN_CONFLICT" => 409,
    WebhookSignatureRequired = "WEBHOOK_SIGNATURE_REQUIRED" => 409,
    WebhookSigningNotConfigured = "WEBHOOK_SIGNING_NOT_CONFIGURED" => 409,
    PayloadTooLarge = "PAYLOAD_TOO_LARGE" => 413,
    UnsupportedMediaType = "UNSUPPORTED_MEDIA_TYPE" => 415,
    EventTypeMissing = "EVENT_TYPE_MISSING" => 422,
    TenantMissing = "TENANT_MISSING" => 422,
    RateLimited = "RATE_LIMITED" => 429,
    QuotaExceeded = "QUOTA_EXCEEDED" => 429,
    OptionDisabled = "OPTION_DISABLED" => 400,
    HostUnavailable = "HOST_UNAVAILABLE" => 502,
    Internal = "INTERNAL" => 500,
    TrackerUnavailable = "TRACKER_UNAVAILABLE" => 502,
    Unavailable = "UNAVAILABLE" => 503,
    // The trigger routes spell their codes their own way.
    TriggerBadSignature = "bad-signature" => 401,
    TriggerNotFound = "not-found" => 404,
    TriggerTemplateError = "template-error" => 400,
    TriggerError = "trigger_error" => 400,
}

pub type Result<T, E = Problem> = std::result::Result<T, E>;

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
    pub culprit: Option<OffendingValue>,
    /// When trying again may help, in seconds.
    pub retry_after: Option<u32>,
    /// Some clients send a user and a password only once they have been asked for them.
    pub asks_for_basic_auth: bool,
}

impl Code {
    pub fn because(self, sentence: impl Into<String>) -> Problem {
        Problem {
            code: self,
            field: None,
            message: sentence.into(),
            names_field: false,
            culprit: None,
            retry_after: None,
            asks_for_basic_auth: false,
        }
    }

    pub fn at(self, field: &str, message: impl Into<String>) -> Problem {
        self.of(Invalid::new(field, message))
    }

    pub fn of(self, invalid: Invalid) -> Problem {
        let field = Some(invalid.field).filter(|field| !field.is_empty());
        Problem { field, names_field: true, culprit: invalid.culprit, ..self.because(invalid.message) }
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

//! Problems as HTTP answers (RFC 9457).

use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};
use serde_json::json;

use crate::domain::problem::{Code, Problem};

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        match self.code {
            Code::InvalidRequest
            | Code::InvalidFilters
            | Code::InvalidInputs
            | Code::OptionDisabled
            | Code::InvalidTemplate
            | Code::InvalidEvent
            | Code::SourceTargetMismatch
            | Code::TemplateRequired
            | Code::TemplateUnavailable
            | Code::TargetRepositoryNotReachable
            | Code::RepositoryMismatch
            | Code::CallbacksUnavailable
            | Code::CallbackNotRegistered
            | Code::NoAllowedProjects
            | Code::TrackerNotConfigured
            | Code::JqlRejected
            | Code::TriggerTemplateError
            | Code::TriggerError => StatusCode::BAD_REQUEST,
            Code::Unauthenticated | Code::SignatureInvalid | Code::TriggerBadSignature => {
                StatusCode::UNAUTHORIZED
            }
            Code::BudgetExceeded => StatusCode::PAYMENT_REQUIRED,
            Code::Forbidden | Code::AddressNotAllowed | Code::WorkspaceNotAllowed | Code::NotGranted => {
                StatusCode::FORBIDDEN
            }
            Code::NotFound | Code::TriggerNotFound => StatusCode::NOT_FOUND,
            Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Code::RequestTimeout => StatusCode::REQUEST_TIMEOUT,
            Code::Conflict
            | Code::RepositoryInactive
            | Code::TeamInactive
            | Code::AutomationDisabled
            | Code::EndpointDisabled
            | Code::SourceSwitchedOff
            | Code::NotRetryable
            | Code::RunConflict
            | Code::WebhookSignatureRequired
            | Code::WebhookSigningNotConfigured => StatusCode::CONFLICT,
            Code::PayloadTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Code::UnsupportedMediaType => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Code::EventTypeMissing | Code::TenantMissing => StatusCode::UNPROCESSABLE_ENTITY,
            Code::RateLimited | Code::QuotaExceeded => StatusCode::TOO_MANY_REQUESTS,
            Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Code::HostUnavailable | Code::TrackerUnavailable => StatusCode::BAD_GATEWAY,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    fn error_response(&self) -> HttpResponse {
        self.response_with(json!({}))
    }
}

impl Problem {
    /// The answer, with further members such as the decision that explains it.
    pub fn response_with(&self, mut members: serde_json::Value) -> HttpResponse {
        let status = self.status_code();
        let mut response = HttpResponse::build(status);
        response.content_type("application/problem+json");
        if let Some(seconds) = self.retry_after {
            response.insert_header((header::RETRY_AFTER, seconds));
        }
        if self.code == Code::Unauthenticated {
            response.insert_header((header::WWW_AUTHENTICATE, "Bearer"));
        }
        members["type"] = "about:blank".into();
        members["title"] = status.canonical_reason().into();
        members["status"] = status.as_u16().into();
        members["code"] = self.code.as_str().into();
        members["detail"] = self.to_string().into();
        if let Some(field) = &self.field {
            members["field"] = field.as_str().into();
        }
        response.body(members.to_string())
    }
}

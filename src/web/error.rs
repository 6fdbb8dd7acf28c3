//! Problems as HTTP answers (RFC 9457).

use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};
use serde_json::json;

use crate::domain::problem::{Code, Problem};

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.code.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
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
        if self.asks_for_basic_auth {
            response
                .insert_header((header::WWW_AUTHENTICATE, r#"Basic realm="Sluicegate", charset="UTF-8""#));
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

//! Revisions in the API. They are taken out of requests and put into answers here, so no handler deals with them.

mod openapi;
mod resource;
mod sent_back;

use std::cell::OnceCell;
use std::rc::Rc;

use actix_web::body::{self, BoxBody};
use actix_web::http::Method;
use futures_util::future::LocalBoxFuture;
use serde::Deserialize;
use serde_json::Value;

pub use self::openapi::describe;
use self::resource::Resource;
use self::sent_back::ReadOnlyMembers;
use super::operation::{Handle, Operation, OperationSpec};
use super::request::ApiRequest;
use super::response::ApiResult;
use crate::domain::problem::{Code, Problem, Result};
use crate::manage::revisions::{REVISION, require_revision};

/// An operation on a thing that has a revision.
struct Revised {
    resource: Resource,
    handle: Handle,
    /// The `GET` of the same path.
    read: Option<Handle>,
    signature: OperationSpec,
    read_only: OnceCell<ReadOnlyMembers>,
}

/// Has each operation on a changeable thing take and give its revision.
pub fn add_to(operations: &mut [Operation]) {
    let readers = operations.iter().filter(|operation| operation.method == Method::GET);
    let readers = Vec::from_iter(readers.map(|operation| (operation.path, operation.handle.clone())));
    for operation in operations {
        let Some(resource) = Resource::at(operation.path) else { continue };
        let revised = Rc::new(Revised {
            resource,
            handle: operation.handle.clone(),
            read: readers.iter().find(|(path, _)| *path == operation.path).map(|(_, read)| read.clone()),
            signature: operation.signature,
            read_only: OnceCell::new(),
        });
        operation.handle = Rc::new(move |req: ApiRequest| -> LocalBoxFuture<'static, ApiResult> {
            let revised = revised.clone();
            Box::pin(async move { revised.answer(req).await })
        });
    }
}

impl Revised {
    async fn answer(&self, mut req: ApiRequest) -> ApiResult {
        if self.resource.takes_revision(req.method()) {
            self.expect_revision(&mut req).await?;
        }
        let response = (self.handle)(req.clone()).await?;
        if self.signature.answer.is_none() {
            return Ok(response);
        }
        let (head, answer) = response.into_parts();
        Ok(head.set_body(BoxBody::new(self.stamped(&req, answer).await?.to_string())))
    }

    async fn expect_revision(&self, req: &mut ApiRequest) -> Result<()> {
        let in_query = req.take_parameter(REVISION).map(|typed| typed.trim().parse::<i64>().ok());
        // A body that cannot be read is the handler's to refuse, if it takes one.
        let mut body = req.object().ok().and_then(|body| body.as_object().cloned());
        let in_body =
            body.as_mut().and_then(|body| body.shift_remove(REVISION)).filter(|given| !given.is_null());
        let given = in_body.map(|given| given.as_i64()).or(in_query).map(|number| {
            let number = number.and_then(|number| i32::try_from(number).ok()).filter(|number| *number >= 0);
            number.ok_or_else(|| Code::InvalidRequest.at(REVISION, "must be the whole number that was read"))
        });
        let given = given.transpose()?;
        if let Some(mut body) = body {
            let read_only = || self.read_only.get_or_init(|| ReadOnlyMembers::of(&self.signature));
            let (is_patch, is_put) = (*req.method() == Method::PATCH, *req.method() == Method::PUT);
            if let Some(given) = given.filter(|_| is_patch || is_put)
                && read_only().drop_from(&mut body)
                && let Some(read) = self.read.as_ref().filter(|_| is_patch)
            {
                // An answer says some things in two ways, of which a request may use only one.
                let current = self.stamped(req, read(req.clone()).await?.into_body()).await?;
                require_revision(given, current[REVISION].as_i64().unwrap_or_default() as i32)?;
                body.retain(|name, value| current.get(name) != Some(&*value));
            }
            req.replace_body(body.into());
        }
        if let Some(given) = given
            && let Some(thing) = self.resource.changed_by(req)?
        {
            req.caller.revisions.expect_thing(thing, given);
        }
        Ok(())
    }

    /// Reads a handler's answer, and adds the revision of each thing in it.
    async fn stamped(&self, req: &ApiRequest, answer: BoxBody) -> Result<Value> {
        let bytes = body::to_bytes(answer).await.map_err(unreadable)?;
        // What came in at the parser's depth limit is a level or two deeper in an answer.
        let mut parser = serde_json::Deserializer::from_slice(&bytes);
        parser.disable_recursion_limit();
        let (mut answer, revisions) =
            (Value::deserialize(&mut parser).map_err(unreadable)?, req.caller.revisions.seen());
        match answer.get_mut("items").and_then(Value::as_array_mut) {
            Some(items) => {
                items.iter_mut().try_for_each(|item| self.resource.stamp(req, &revisions, item))?
            }
            None => self.resource.stamp(req, &revisions, &mut answer)?,
        }
        Ok(answer)
    }
}

fn unreadable(error: impl std::fmt::Display) -> Problem {
    tracing::error!(%error, "an answer could not be given its revision");
    Code::Internal.because("Something went wrong; the log says what.")
}

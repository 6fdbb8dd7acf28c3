//! Routes as data, so that a test can list every one.

use std::rc::Rc;

use actix_web::http::{Method, header};
use actix_web::{FromRequest, Handler, HttpRequest, HttpResponse, Responder, web};
use futures_util::future::LocalBoxFuture;

use crate::domain::problem::{Code, Problem, Result};

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    handler: actix_web::Route,
}

impl Route {
    pub fn new<F, Args>(method: Method, path: &'static str, handler: F) -> Self
    where
        F: Handler<Args>,
        Args: FromRequest + 'static,
        F::Output: Responder + 'static,
    {
        Self::behind(web::method(method.clone()), method, path, handler)
    }

    /// Is listed under `method`, and also takes every method that no earlier route of its path takes.
    pub fn with_other_methods<F, Args>(method: Method, path: &'static str, handler: F) -> Self
    where
        F: Handler<Args>,
        Args: FromRequest + 'static,
        F::Output: Responder + 'static,
    {
        Self::behind(web::route(), method, path, handler)
    }

    fn behind<F, Args>(guards: actix_web::Route, method: Method, path: &'static str, handler: F) -> Self
    where
        F: Handler<Args>,
        Args: FromRequest + 'static,
        F::Output: Responder + 'static,
    {
        let boxed = BoxedHandler::<Args, F::Output>(Rc::new(move |args| Box::pin(handler.call(args))));
        Self { handler: guards.to(boxed), method, path }
    }
}

/// A handler with its own type erased, so that actix's layers compile once for each signature, not each route.
struct BoxedHandler<Args, Output>(Rc<dyn Fn(Args) -> LocalBoxFuture<'static, Output>>);

impl<Args, Output> Clone for BoxedHandler<Args, Output> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<Args: 'static, Output: 'static> Handler<Args> for BoxedHandler<Args, Output> {
    type Output = Output;
    type Future = LocalBoxFuture<'static, Output>;

    fn call(&self, args: Args) -> Self::Future {
        (self.0)(args)
    }
}

macro_rules! methods {
    ($($name:ident = $method:ident),+) => {$(
        pub fn $name<F, Args>(path: &'static str, handler: F) -> Route
        where
            F: Handler<Args>,
            Args: FromRequest + 'static,
            F::Output: Responder + 'static,
        {
            Route::new(Method::$method, path, handler)
        }
    )+};
}

methods!(get = GET, post = POST);

/// Registers routes in the order their paths first appear, so a fixed path goes before a pattern that covers it.
pub fn mount(config: &mut web::ServiceConfig, routes: Vec<Route>) {
    let mut paths: Vec<(&str, Vec<Route>)> = Vec::new();
    for route in routes {
        match paths.iter_mut().find(|(known, _)| *known == route.path) {
            Some((_, routes)) => routes.push(route),
            None => paths.push((route.path, vec![route])),
        }
    }
    for (path, routes) in paths {
        let allowed = Vec::from_iter(routes.iter().map(|route| route.method.as_str())).join(", ");
        let refuse = move |method: Method| wrong_method(method, allowed.clone());
        let resource = web::resource(path).default_service(web::to(refuse));
        config.service(
            routes.into_iter().map(|route| route.handler).fold(resource, actix_web::Resource::route),
        );
    }
}

async fn wrong_method(method: Method, allowed: String) -> impl Responder {
    let problem = Code::MethodNotAllowed.because(format!("This address does not take {method}."));
    HttpResponse::from_error(problem).customize().insert_header((header::ALLOW, allowed))
}

/// The path is not quoted, since a mistyped webhook URL still holds its token.
pub async fn not_found(request: HttpRequest) -> Result<String> {
    let is_near_a_trigger = request.path().starts_with("/api/v1/triggers/");
    Err(if is_near_a_trigger { inexact_trigger() } else { Problem::not_found("address") })
}

/// Only a trigger's exact address takes a signature as proof.
pub fn inexact_trigger() -> Problem {
    Code::Unauthenticated.because(
        "This is not a trigger's address, which ends in trg_ and 16 lower-case hex digits, with no slash after them.",
    )
}

//! Routes as data, so that a test can list every one.

use actix_web::http::Method;
use actix_web::{FromRequest, Handler, Responder, web};

use crate::domain::problem::{Code, Problem};

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    handler: actix_web::Route,
}

macro_rules! methods {
    ($($name:ident = $method:ident),+) => {$(
        pub fn $name<F, Args>(path: &'static str, handler: F) -> Route
        where
            F: Handler<Args>,
            Args: FromRequest + 'static,
            F::Output: Responder + 'static,
        {
            Route { method: Method::$method, path, handler: web::method(Method::$method).to(handler) }
        }
    )+};
}

methods!(get = GET, post = POST, put = PUT, patch = PATCH, delete = DELETE);

/// Registers routes in the order their paths first appear, so a fixed path goes before a pattern that covers it.
pub fn mount(config: &mut web::ServiceConfig, routes: Vec<Route>) {
    let mut paths: Vec<(&str, Vec<actix_web::Route>)> = Vec::new();
    for Route { path, handler, .. } in routes {
        match paths.iter_mut().find(|(known, _)| *known == path) {
            Some((_, handlers)) => handlers.push(handler),
            None => paths.push((path, vec![handler])),
        }
    }
    for (path, handlers) in paths {
        let resource = web::resource(path).default_service(web::to(wrong_method));
        config.service(handlers.into_iter().fold(resource, actix_web::Resource::route));
    }
}

async fn wrong_method(method: Method) -> Result<String, Problem> {
    Err(Code::MethodNotAllowed.because(format!("This address does not take {method}.")))
}

/// The path is not quoted, since a mistyped webhook URL still holds its token.
pub async fn not_found() -> Result<String, Problem> {
    Err(Problem::not_found("address"))
}

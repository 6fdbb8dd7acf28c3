//! What probes and Prometheus ask.

use actix_web::{HttpRequest, HttpResponse, web};

use super::request::bearer;
use super::response::ApiResult;
use crate::engine::Engine;
use crate::manage::monitoring;
use crate::web::address::RemoteAddress;
use crate::web::routes::{Route, get};

pub fn routes() -> Vec<Route> {
    vec![get("/healthz", async || "ok\n"), get("/readyz", ready), get("/metrics", metrics)]
}

async fn ready(engine: web::Data<Engine>) -> ApiResult<&'static str> {
    engine.app_state.store.check_ready(engine.free_bytes()).await.map(|()| "ready\n")
}

async fn metrics(engine: web::Data<Engine>, request: HttpRequest) -> ApiResult {
    let caller =
        monitoring::admit(engine.into_inner(), &RemoteAddress::of(&request), bearer(&request)).await?;
    let text = monitoring::scrape(&caller).await?;
    Ok(HttpResponse::Ok().content_type("text/plain; version=0.0.4; charset=utf-8").body(text))
}

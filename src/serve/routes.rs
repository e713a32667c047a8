//! The routes. `assets/serve/openapi.json` describes them.

use std::sync::Arc;
use std::time::Instant;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use axum::{Json, Router};
use recgraph::run::Run;
use serde_json::json;

use super::Server;
use super::request::{MOST_BODY_BYTES, Question, Refusal};

type Shared = State<Arc<Server>>;
type Answer = fn(&Server, &Run, &Question) -> Result<Response, Refusal>;

/// The routes that answer a question about the run, with the fields that each takes.
const QUESTIONS: [(&str, Answer, &[&str]); 4] = [
    ("/recommend", recommend, &["user", "history", "k", "allow", "deny", "where", "diversity", "include_seen"]),
    ("/similar", similar, &["item", "k", "allow", "deny", "where", "diversity"]),
    ("/explain", explain, &["user", "history", "item"]),
    ("/search", search, &["q", "k"]),
];
/// The files that say nothing about the data, with their types.
const FILES: [(&str, &str, &str); 4] = [
    ("/", "text/html; charset=utf-8", include_str!("../../assets/serve/page.html")),
    ("/page.js", "text/javascript; charset=utf-8", include_str!("../../assets/serve/page.js")),
    ("/page.css", "text/css; charset=utf-8", include_str!("../../assets/serve/page.css")),
    ("/openapi.json", "application/json", include_str!("../../assets/serve/openapi.json")),
];
const HEALTH: &str = "/health";
const METRICS: &str = "/metrics";

pub fn router(server: Arc<Server>) -> Router {
    let mut router = Router::new().route(HEALTH, get(health)).route(METRICS, get(metrics));
    for (path, answer, fields) in QUESTIONS {
        router = router.route(path, asking(answer, fields));
    }
    for (path, kind, text) in FILES {
        let policy = (header::CONTENT_SECURITY_POLICY, "default-src 'self'; img-src data:; frame-ancestors 'none'");
        router = router.route(path, get(move || async move { ([(header::CONTENT_TYPE, kind), policy], text) }));
    }
    router
        .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "there is no such route; /openapi.json lists them"))
        .method_not_allowed_fallback(async || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
        })
        .layer(DefaultBodyLimit::max(MOST_BODY_BYTES))
        .layer(middleware::from_fn_with_state(server.clone(), guard))
        .with_state(server)
}

/// Checks who is asking, and counts the answer.
async fn guard(State(server): Shared, request: Request, next: Next) -> Response {
    let start = Instant::now();
    let path = request.uri().path();
    let open = FILES.iter().map(|file| file.0).chain([HEALTH]).find(|route| *route == path);
    // Only our own routes become labels, so that nobody can grow the metrics without bound.
    let route = open.or(QUESTIONS.iter().map(|question| question.0).chain([METRICS]).find(|route| *route == path));
    let mut response = match open.map_or_else(|| server.access.check(request.headers()), |_| Ok(())) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    server.metrics.count_request(route.unwrap_or("other"), response.status(), start.elapsed());
    response
}

/// A route that takes its question from the query string or, in a POST, from a JSON body. A list takes a fraction of a
/// millisecond, so it is made on the thread that read the request.
fn asking(answer: Answer, fields: &'static [&'static str]) -> MethodRouter<Arc<Server>> {
    let handler = async move |State(server): Shared, request: Request| {
        let (run, question) = if request.method() == Method::POST {
            if request.uri().query().is_some() {
                return Err(Refusal::bad("a POST takes its fields in the body, and no query string"));
            }
            let body = Bytes::from_request(request, &())
                .await
                .map_err(|error| Refusal::new(error.status(), error.body_text()))?;
            (server.current.run(), Question::from_json(&body, fields)?)
        } else {
            let run = server.current.run();
            let question = Question::from_uri(request.uri(), fields, &run)?;
            (run, question)
        };
        answer(&server, &run, &question)
    };
    get(handler).post(handler)
}

fn recommend(server: &Server, run: &Run, question: &Question) -> Result<Response, Refusal> {
    let list = run.list(&question.person(), &question.query)?;
    server.metrics.count_list(list.source);
    Ok(Json(list).into_response())
}

fn similar(_: &Server, run: &Run, question: &Question) -> Result<Response, Refusal> {
    #[derive(serde::Serialize)]
    struct Similar<'a> {
        similar_to: &'a str,
        items: Vec<recgraph::run::Recommendation<'a>>,
    }
    let similar_to = question.item()?;
    Ok(Json(Similar { similar_to, items: run.similar(similar_to, &question.query)? }).into_response())
}

fn explain(_: &Server, run: &Run, question: &Question) -> Result<Response, Refusal> {
    let why = run.explain_for(&question.person(), question.item()?)?;
    Ok(Json(crate::cli::output::Tagged { event: "explanation", fields: &why }).into_response())
}

fn search(_: &Server, run: &Run, question: &Question) -> Result<Response, Refusal> {
    let users: Vec<_> =
        run.users().iter().filter(|id| id.starts_with(question.text.trim())).take(question.query.k).collect();
    Ok(Json(json!({ "users": users, "items": run.find_items(&question.text, question.query.k) })).into_response())
}

async fn health(State(server): Shared) -> Response {
    Json(json!({ "status": "ok", "behind": server.current.is_behind() })).into_response()
}

async fn metrics(State(server): Shared) -> Response {
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(header::CONTENT_TYPE, kind)], server.metrics.text()).into_response()
}

//! What each path answers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};

use crate::model::status::{History, Latest};
use crate::render;

const TEXT: &str = "text/plain; charset=utf-8";
const STALE: Duration = Duration::from_secs(10);
const HISTORY_TIME: Duration = Duration::from_secs(3);
/// More pages than this do without the history, whose disk may hang.
const MAX_WAITING: usize = 8;

pub trait Source: Send + Sync {
    fn latest(&self) -> Latest;
    fn answers_to(&self, host: &str) -> bool;
    fn sample_age(&self) -> Duration;
    /// The last hour and the last week. This may block.
    fn history(&self) -> Result<[History; 2], String>;
}

async fn history(source: Arc<dyn Source>) -> Result<[History; 2], String> {
    static WAITING: AtomicUsize = AtomicUsize::new(0);
    let slow = || Err("it takes too long to read".to_owned());
    if WAITING.load(Relaxed) >= MAX_WAITING {
        return slow();
    }
    WAITING.fetch_add(1, Relaxed);
    let reading = tokio::task::spawn_blocking(move || {
        let read = source.history();
        WAITING.fetch_sub(1, Relaxed);
        read
    });
    tokio::time::timeout(HISTORY_TIME, reading).await.ok().and_then(Result::ok).unwrap_or_else(slow)
}

/// A request that names no host is not a browser's.
fn is_misdirected(request: &Parts, source: &dyn Source) -> bool {
    let headers = request.headers.get_all(header::HOST).iter().map(|host| host.to_str().unwrap_or_default());
    headers.chain(request.uri.host()).any(|host| !source.answers_to(host))
}

pub async fn answer(request: &Parts, source: Arc<dyn Source>) -> Response<Full<Bytes>> {
    let mut extra = None;
    let (status, kind, body) = match request.uri.path() {
        _ if is_misdirected(request, &*source) => {
            (StatusCode::FORBIDDEN, TEXT, "this host name is not allowed; see --allow-host\n".to_owned())
        }
        _ if ![Method::GET, Method::HEAD].contains(&request.method) => {
            extra = Some((header::ALLOW, "GET, HEAD"));
            (StatusCode::METHOD_NOT_ALLOWED, TEXT, "this server only reads; use GET\n".to_owned())
        }
        "/metrics" => {
            (StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", render::metrics::text(&source.latest()))
        }
        "/healthz" if source.sample_age() > STALE => {
            (StatusCode::SERVICE_UNAVAILABLE, TEXT, "sampling has stalled\n".to_owned())
        }
        "/healthz" => (StatusCode::OK, TEXT, "ok\n".to_owned()),
        "/api/v1/latest" => (
            StatusCode::OK,
            "application/json",
            serde_json::to_string_pretty(&source.latest()).unwrap_or_default() + "\n",
        ),
        "/" => {
            extra = Some((header::REFRESH, "10"));
            let past = history(source.clone()).await;
            (StatusCode::OK, "text/html; charset=utf-8", render::pages::of_status(&source.latest(), &past).html())
        }
        _ => (StatusCode::NOT_FOUND, TEXT, "not found; try /, /metrics, /healthz or /api/v1/latest\n".to_owned()),
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    let usual = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response
        .headers_mut()
        .extend(usual.into_iter().chain(extra).map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

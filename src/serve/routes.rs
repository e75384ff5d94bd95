//! What each path answers.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};

use super::look_back::{self, Refusal};
use super::source::Source;
use crate::model::status::Scraper;
use crate::render;

const TEXT: &str = "text/plain; charset=utf-8";
const HTML: &str = "text/html; charset=utf-8";
const STALE: Duration = Duration::from_secs(10);
const HISTORY_TIME: Duration = Duration::from_secs(3);
/// More pages than this do without the history, whose disk may hang.
const MAX_WAITING: usize = 8;
const TOO_SLOW: &str = "it takes too long to read";
/// So much of a scraper's name is remembered.
const AGENT_CHARACTERS: usize = 100;

/// One thread reads the history for all requests in turn, so none holds up the server. `None` if that takes too long.
async fn from_history<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    static WAITING: AtomicUsize = AtomicUsize::new(0);
    if WAITING.load(Relaxed) >= MAX_WAITING {
        return None;
    }
    WAITING.fetch_add(1, Relaxed);
    let asked = std::time::Instant::now();
    let reading = tokio::task::spawn_blocking(move || {
        // Nobody waits for a late answer, and a panic must not keep its place in the queue.
        let is_wanted = asked.elapsed() < HISTORY_TIME;
        let done = is_wanted.then(|| std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).ok());
        WAITING.fetch_sub(1, Relaxed);
        done.flatten()
    });
    tokio::time::timeout(HISTORY_TIME, reading).await.ok()?.ok()?
}

async fn page_of_stretch(request: &Parts, source: Arc<dyn Source>) -> Result<String, Refusal> {
    let (stretch, wanted) = look_back::parse(request.uri.query().unwrap_or_default())?;
    let page = from_history(move || look_back::page(&*source, stretch, wanted)).await;
    page.unwrap_or_else(|| Err((StatusCode::SERVICE_UNAVAILABLE, format!("the history is busy: {TOO_SLOW}"))))
}

fn scraper(request: &Parts, peer: IpAddr) -> Scraper {
    let agent = request.headers.get(header::USER_AGENT).and_then(|agent| agent.to_str().ok()).unwrap_or_default();
    Scraper::Client {
        name: format!("{peer} {agent:.AGENT_CHARACTERS$}"),
        is_prometheus: request.headers.contains_key("x-prometheus-scrape-timeout-seconds"),
    }
}

/// A request that names no host is not a browser's.
fn is_misdirected(request: &Parts, source: &dyn Source) -> bool {
    let headers = request.headers.get_all(header::HOST).iter().map(|host| host.to_str().unwrap_or_default());
    headers.chain(request.uri.host()).any(|host| !source.answers_to(host))
}

pub async fn answer(request: &Parts, peer: IpAddr, source: Arc<dyn Source>) -> Response<Full<Bytes>> {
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
            let text = render::metrics::text(&source.scrape(scraper(request, peer)));
            (StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", text)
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
            let reader = source.clone();
            let past = from_history(move || reader.history()).await.unwrap_or_else(|| Err(TOO_SLOW.to_owned()));
            (StatusCode::OK, HTML, render::pages::of_status(&source.latest(), &past).html())
        }
        "/watch" => match page_of_stretch(request, source).await {
            Ok(page) => (StatusCode::OK, HTML, page),
            Err((status, why)) => (status, TEXT, render::clean(&why) + "\n"),
        },
        _ => {
            (StatusCode::NOT_FOUND, TEXT, "not found; try /, /watch, /metrics, /healthz or /api/v1/latest\n".to_owned())
        }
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

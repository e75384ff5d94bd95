//! The page of a stretch of the past: what its address asks for, and the answer.

use hyper::StatusCode;

use super::source::Source;
use crate::model::past::Wanted;
use crate::model::stretch::Stretch;
use crate::render;

pub type Refusal = (StatusCode, String);

pub fn parse(query: &str) -> Result<(Stretch, Option<Wanted>), Refusal> {
    let bad = |why: String| (StatusCode::BAD_REQUEST, why);
    let mut since = None;
    let mut until = None;
    let mut wanted = None;
    for (name, value) in form_urlencoded::parse(query.as_bytes()).into_owned() {
        match name.as_str() {
            "since" => since = Some(value),
            "until" => until = Some(value),
            "cgroup" | "unit" if wanted.is_some() || value.is_empty() => {
                return Err(bad("give one `cgroup` or one `unit`".to_owned()));
            }
            "cgroup" => wanted = Some(Wanted::Cgroup(value)),
            "unit" => wanted = Some(Wanted::Unit(value)),
            _ => return Err(bad(format!("`{name}` is unknown; give since, until, cgroup or unit"))),
        }
    }
    let since = since.ok_or_else(|| bad("give a start, as in /watch?since=10m".to_owned()))?;
    let stretch = Stretch::parse(&since, until.as_deref(), &jiff::ZonedDateTime::now()).map_err(bad)?;
    Ok((stretch, wanted))
}

/// This may block.
pub fn page(source: &dyn Source, stretch: Stretch, wanted: Option<Wanted>) -> Result<String, Refusal> {
    let read = source.look_back(stretch, wanted).map_err(|why| (StatusCode::SERVICE_UNAVAILABLE, why))?;
    let found = read.map_err(|why| (StatusCode::NOT_FOUND, why))?;
    Ok(render::pages::of_stretch(&found).html())
}

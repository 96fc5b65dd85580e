//! Range queries, a page at a time, for `trimtab simulate`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::reply::{self, Data};
use super::{ServerConfig, Servers};
use crate::engine::Time;
use crate::text::clipped;

/// Prometheus refuses more than 11,000 points. Others have lower limits, or limits on the samples behind the points.
const PAGE: i64 = 10_000;
const SMALLEST_PAGE: i64 = 100;
const TOO_MUCH: [&str; 5] = ["exceed", "too many", "too large", "limit", "timed out"];

/// In Unix seconds.
#[derive(Clone, Copy)]
pub struct Range {
    pub start: i64,
    pub end: i64,
    pub step: i64,
}

/// The points, and the server's warnings.
type Series = (Vec<(Time, f64)>, Vec<String>);

impl Servers {
    pub const UNNAMED: &str = "default";

    pub fn at(address: &str) -> Result<Self, String> {
        let config = ServerConfig::deserialize(json!({"address": address, "timeoutSeconds": 120}));
        let servers =
            Self::default().updated([(Self::UNNAMED.into(), config.map_err(|error| error.to_string())?)].into());
        servers.map_err(|fault| {
            fault.replace("prometheus.default: ", "").replace("queryParameters", "queryParameters in --config")
        })
    }

    /// `progress` is told the share of the range that has been read.
    pub async fn query_range(
        &self,
        source: &str,
        query: &str,
        range: Range,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Series, String> {
        let unknown =
            || format!("the config has no source {source:?}; with --config, give --prometheus a name from it");
        let server = self.0.get(source).ok_or_else(unknown)?;
        let (mut series, mut page, mut start) = (Series::default(), PAGE, range.start);
        while start <= range.end {
            let end = range.end.min(start + (page - 1) * range.step);
            let [from, to, step] = [start, end, range.step].map(|seconds| seconds.to_string());
            let form = [("query", query), ("start", &from), ("end", &to), ("step", &step)];
            let answer = tokio::time::timeout(server.config.timeout(), server.ask("query_range", &form)).await;
            let answer = answer.unwrap_or_else(|_| Err("it timed out; raise --step, or simplify the query".into()));
            match answer.and_then(|answer| read(answer.status, &answer.body, &|text| answer.redact(text))) {
                Ok((points, warnings)) => {
                    series.0.extend(points);
                    series.1.extend(warnings.into_iter().filter(|new| !series.1.contains(new)).collect::<Vec<_>>());
                    start = end + range.step;
                }
                Err(fault) if page > SMALLEST_PAGE && TOO_MUCH.iter().any(|words| fault.contains(words)) => page /= 4,
                Err(fault) => return Err(fault),
            }
            progress((start - range.start) as f64 / (range.end + range.step - range.start) as f64);
        }
        Ok(series)
    }
}

/// The series in a reply that was saved to a file, or in its bare result, which is what promtool prints.
pub fn series_in(body: &[u8]) -> Result<Series, String> {
    match serde_json::from_slice::<Value>(body) {
        Ok(result @ Value::Array(_)) => series_of(Data { result_type: "matrix".into(), result }, None),
        Ok(reply) if reply["status"].is_string() => read(200, body, &|text| clipped(text, 400)),
        _ => Err("it starts like JSON, but is not a whole reply of Prometheus' query_range; save that, or CSV".into()),
    }
}

fn read(status: u16, body: &[u8], redact: &dyn Fn(&str) -> String) -> Result<Series, String> {
    let (data, partial) = reply::open(status, body, redact)?;
    series_of(data, partial)
}

fn series_of(Data { result_type, result }: Data, partial: Option<String>) -> Result<Series, String> {
    let values = match result.as_array().filter(|_| result_type == "matrix").map(Vec::as_slice) {
        Some([]) => &[][..],
        Some([series]) => series["values"]
            .as_array()
            .ok_or("the series has no values; use query_range, and reduce a histogram to a number")?,
        Some(many) => Err(format!("the query gives {} series; aggregate them, as with sum()", many.len()))?,
        None => Err("the result is not a range of samples; use query_range")?,
    };
    let point = |pair: &Value| {
        let time = jiff::Timestamp::from_millisecond((pair[0].as_f64()? * 1000.0).round() as i64).ok()?;
        Some((time.into(), pair[1].as_str()?.parse::<f64>().ok()?))
    };
    let points: Vec<_> =
        values.iter().map(point).collect::<Option<_>>().ok_or("a sample is not a time and a number")?;
    // NaN is how a division says that it had no data.
    let points = points.into_iter().filter(|(_, value)| !value.is_nan()).collect();
    Ok((points, partial.map(|why| format!("the result may be partial: {why}")).into_iter().collect()))
}

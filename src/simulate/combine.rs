//! One load from several series, such as one for each pod.

use crate::engine::Time;

type Points = Vec<(Time, f64)>;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Combine {
    Sum,
    Mean,
}

impl Combine {
    pub fn of(self, sum: f64, count: f64) -> f64 {
        if self == Self::Mean { sum / count } else { sum }
    }
}

/// At each time only the series that have a value count, as in PromQL, since pods come and go.
pub fn merge(mut series: Vec<Points>, how: Option<Combine>) -> Result<Points, String> {
    let how = match (how, series.len()) {
        (_, 0 | 1) => return Ok(series.pop().unwrap_or_default()),
        (Some(how), _) => how,
        (None, count) => Err(format!(
            "the query gives {count} series; pass --combine sum to add them up, or aggregate them, as with sum()"
        ))?,
    };
    series.iter_mut().for_each(|points| points.sort_by_key(|(time, _)| *time));
    let own_step = series.iter().filter_map(|points| shortest_step(points)).min();
    let mut all = series.concat();
    all.sort_by_key(|(time, _)| *time);
    // Raw samples have the time of each pod's scrape, so a sum for each time would be the load of one pod.
    if own_step.is_some() && shortest_step(&all) < own_step {
        return Err("its series have samples at different times, so they cannot be combined; use query_range".into());
    }
    let combined =
        |same: &[(Time, f64)]| (same[0].0, how.of(same.iter().map(|(_, value)| value).sum(), same.len() as f64));
    Ok(all.chunk_by(|a, b| a.0 == b.0).map(combined).collect())
}

fn shortest_step(points: &[(Time, f64)]) -> Option<std::time::Duration> {
    points.windows(2).map(|pair| pair[1].0.since(pair[0].0)).filter(|step| !step.is_zero()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn points(pairs: &[(i64, f64)]) -> Points {
        pairs.iter().map(|(time, value)| (Time(*time), *value)).collect()
    }

    #[test]
    fn pods_that_come_and_go_count_while_they_are_there() {
        let pods = || vec![points(&[(0, 1.0), (30, 2.0)]), points(&[(30, 4.0), (60, 5.0)])];
        assert_eq!(merge(pods(), Some(Combine::Sum)), Ok(points(&[(0, 1.0), (30, 6.0), (60, 5.0)])));
        assert_eq!(merge(pods(), Some(Combine::Mean)), Ok(points(&[(0, 1.0), (30, 3.0), (60, 5.0)])));
        assert!(merge(pods(), None).unwrap_err().contains("2 series; pass --combine sum"));
    }

    #[test]
    fn series_that_were_sampled_at_different_times_are_refused() {
        let pods = vec![points(&[(0, 1.0), (30, 1.0)]), points(&[(7, 1.0), (37, 1.0)])];
        assert!(merge(pods, Some(Combine::Sum)).unwrap_err().contains("at different times"));
    }
}

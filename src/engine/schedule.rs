//! Windows of time that replace the spec's bounds. They are read from the clock on each pass and keep no state, so a
//! restart or a missed moment changes nothing.

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::tz::TimeZone;

use super::time::Alarm;
use super::{Bounds, Time};

#[derive(Clone, Debug)]
pub struct Schedule {
    pub name: String,
    pub window: Window,
    pub min: Option<i32>,
    pub max: Option<i32>,
}

#[derive(Clone, Debug)]
pub enum Window {
    Recurring { start: Recurrence, end: Recurrence },
    Once { from: Time, until: Time },
}

/// A five-field cron expression in a time zone.
#[derive(Clone, Debug)]
pub struct Recurrence {
    cron: Box<Cron>,
    zone: TimeZone,
}

impl Recurrence {
    pub fn parse(expression: &str, zone: TimeZone) -> Result<Self, String> {
        if expression.split_whitespace().count() != 5 {
            return Err("it needs five fields: minute, hour, day of month, month, day of week".into());
        }
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
        let cron = parser.parse(expression).map_err(|error| error.to_string())?;
        let recurrence = Self { cron: Box::new(cron), zone };
        match recurrence.next(Time(0)) {
            Some(_) => Ok(recurrence),
            None => Err("it names a day that never comes".into()),
        }
    }

    fn latest(&self, now: Time) -> Option<Time> {
        let now = now.whole_seconds().to_zoned(self.zone.clone());
        self.cron.find_previous_occurrence(&now, true).ok().map(|found| found.timestamp().into())
    }

    fn next(&self, now: Time) -> Option<Time> {
        let now = now.whole_seconds().to_zoned(self.zone.clone());
        self.cron.find_next_occurrence(&now, false).ok().map(|found| found.timestamp().into())
    }
}

impl Schedule {
    fn is_open(&self, now: Time, alarm: &mut Alarm) -> bool {
        match &self.window {
            Window::Recurring { start, end } => {
                let open = start.latest(now) > end.latest(now);
                alarm.set(if open { end.next(now) } else { start.next(now) });
                open
            }
            Window::Once { from, until } => {
                alarm.set(*from);
                alarm.set(*until);
                (*from..*until).contains(&now)
            }
        }
    }

    /// An unset bound comes from the spec, and gives way to the set one.
    fn bounds(&self, spec: Bounds) -> Bounds {
        let min = self.min.unwrap_or(spec.min.min(self.max.unwrap_or(spec.min)));
        Bounds { min, max: self.max.unwrap_or(spec.max).max(min) }
    }
}

/// The bounds in force, and the names of the open windows.
pub fn bounds_at(spec: Bounds, schedules: &[Schedule], now: Time, alarm: &mut Alarm) -> (Bounds, Vec<String>) {
    let open: Vec<_> = schedules.iter().filter(|schedule| schedule.is_open(now, alarm)).collect();
    let highest = |a: Bounds, b: Bounds| Bounds { min: a.min.max(b.min), max: a.max.max(b.max) };
    let bounds = open.iter().map(|schedule| schedule.bounds(spec)).reduce(highest).unwrap_or(spec);
    (bounds, open.iter().map(|schedule| schedule.name.clone()).collect())
}

/// The highest maximum that can ever be in force.
pub fn highest_maximum(spec: Bounds, schedules: &[Schedule]) -> i32 {
    schedules.iter().map(|schedule| schedule.bounds(spec).max).fold(spec.max, i32::max)
}

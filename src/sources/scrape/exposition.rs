//! Picks the wanted series out of a page in the Prometheus text format or in OpenMetrics, as its bytes arrive. Only one
//! line is ever kept, and of a line that is not wanted only the start is looked at.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;

use super::fault::{Fault, LARGEST_PAGE, MOST_COUNTERS};
use crate::api::Page;

/// The rest of a longer line is dropped.
const LONGEST_LINE: usize = 64 << 10;

/// The matching series of one page.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figures {
    /// The sum of the gauges.
    pub gauges: f64,
    /// Each counter, by a hash of its name and labels, and sorted by that.
    pub counters: Vec<(u64, f64)>,
    /// One bit for each name that the page has.
    pub found: u16,
}

/// How much of a page is read.
#[derive(Clone, Copy)]
pub struct Size {
    pub bytes: usize,
    pub counters: usize,
}

impl Size {
    /// A page up to this is parsed in well under a millisecond, and takes little memory.
    pub const SMALL: Self = Self { bytes: 256 << 10, counters: 1000 };
    pub const LARGEST: Self = Self { bytes: LARGEST_PAGE, counters: MOST_COUNTERS };

    pub fn fits(self, bytes: usize, figures: &Figures) -> bool {
        bytes <= self.bytes && figures.counters.len() <= self.counters
    }
}

/// What is known of one wanted name.
#[derive(Clone, Copy)]
struct Family {
    is_counter: bool,
    is_declared: bool,
    has_series: bool,
}

pub struct Exposition<'a> {
    page: &'a Page,
    most: Size,
    families: Vec<Family>,
    figures: Figures,
    unfinished_line: Vec<u8>,
    bytes: usize,
    fault: Option<Fault>,
}

impl<'a> Exposition<'a> {
    pub fn new(page: &'a Page, most: Size) -> Self {
        // A counter that was taken for a gauge would ask for ever more pods, so without a type the name decides.
        let family =
            |name: &String| Family { is_counter: name.ends_with("_total"), is_declared: false, has_series: false };
        let families = page.names.iter().map(family).collect();
        Self { page, most, families, figures: Figures::default(), unfinished_line: Vec::new(), bytes: 0, fault: None }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Why a write failed, if the page was at fault.
    pub fn fault(&self) -> Option<Fault> {
        self.fault
    }

    pub fn finish(mut self) -> Result<Figures, Fault> {
        let last = std::mem::take(&mut self.unfinished_line);
        self.read_line(&last)?;
        // Client libraries declare a family with labels before it has any series. Nothing has been counted yet.
        for (position, family) in self.families.iter().enumerate() {
            self.figures.found |= u16::from(family.is_declared && !family.has_series) << position;
        }
        self.figures.counters.shrink_to_fit();
        self.figures.counters.sort_unstable_by_key(|(series, _)| *series);
        if self.figures.found == 0 { Err(Fault::NoSeries) } else { Ok(self.figures) }
    }

    fn read(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        self.bytes += bytes.len();
        if self.bytes > self.most.bytes {
            return Err(Fault::TooLarge);
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            if self.unfinished_line.is_empty() {
                self.read_line(&bytes[start..end])?;
            } else {
                self.keep(&bytes[start..end]);
                let line = std::mem::take(&mut self.unfinished_line);
                self.read_line(&line)?;
            }
            start = end + 1;
        }
        self.keep(&bytes[start..]);
        Ok(())
    }

    fn keep(&mut self, part: &[u8]) {
        let room = LONGEST_LINE - self.unfinished_line.len();
        self.unfinished_line.extend_from_slice(&part[..part.len().min(room)]);
    }

    fn read_line(&mut self, line: &[u8]) -> Result<(), Fault> {
        let line = line.trim_ascii_start();
        if let Some(comment) = line.strip_prefix(b"#") {
            comment.trim_ascii_start().strip_prefix(b"TYPE").into_iter().for_each(|rest| self.read_type(rest));
            return Ok(());
        }
        let named = |name: &String| {
            matches!(line.get(name.len()), Some(b'{' | b' ' | b'\t')) && line.starts_with(name.as_bytes())
        };
        match self.page.names.iter().position(named) {
            Some(position) => self.read_series(position, &line[self.page.names[position].len()..]),
            None => Ok(()),
        }
    }

    /// In OpenMetrics a counter's family lacks the `_total` that its series have. In the text format it has it.
    fn read_type(&mut self, rest: &[u8]) {
        let mut words = rest.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let Some(declared) = words.next() else { return };
        for (name, family) in self.page.names.iter().zip(&mut self.families) {
            let Some(suffix) = name.as_bytes().strip_prefix(declared) else { continue };
            family.is_counter = match (words.clone().next().unwrap_or_default(), suffix) {
                (b"counter", b"_total") | (b"histogram" | b"summary", b"_count" | b"_sum" | b"_bucket") => true,
                (b"counter", b"") => true,
                (b"gauge", b"") => false,
                _ => continue,
            };
            // The bare name of an OpenMetrics counter never has series, and that must not read as no work.
            family.is_declared = !(family.is_counter && suffix.is_empty() && !name.ends_with("_total"));
        }
    }

    fn read_series(&mut self, position: usize, rest: &[u8]) -> Result<(), Fault> {
        self.families[position].has_series = true;
        let wanted = &self.page.labels;
        // As in Prometheus, a label that is absent has the empty value.
        let mut unmet = wanted.iter().filter(|(_, value)| !value.is_empty()).count();
        let (mut series, mut differs, mut counts_us) = (position as u64, false, false);
        let rest = read_labels(rest.trim_ascii_start(), |name, value| {
            series = series.wrapping_add(BuildHasherDefault::<DefaultHasher>::default().hash_one((name, value)));
            if let Some((_, wanted)) = wanted.iter().find(|(wanted, _)| wanted.as_bytes() == name) {
                differs |= !unescaped(value).eq(wanted.bytes());
                unmet = unmet.saturating_sub(usize::from(!wanted.is_empty()));
            } else {
                // The requests for this very page are ours, and more pods would only bring more of them.
                counts_us |= value.len() > 1 && value == self.page.path.as_bytes();
            }
        });
        let rest = rest.ok_or(Fault::BadValue)?;
        if differs || unmet > 0 {
            return Ok(());
        }
        // A timestamp or an exemplar may follow.
        let word = rest.trim_ascii_start().split(u8::is_ascii_whitespace).next().unwrap_or_default();
        let value = str::from_utf8(word).ok().and_then(|word| word.parse::<f64>().ok());
        let value = value.filter(|value| value.is_finite()).ok_or(Fault::BadValue)?;
        let value = if counts_us { 0.0 } else { value };
        self.figures.found |= 1 << position;
        match self.families[position].is_counter {
            true if self.figures.counters.len() == self.most.counters => return Err(Fault::TooManySeries),
            true => self.figures.counters.push((series, value)),
            false => self.figures.gauges += value,
        }
        Ok(())
    }
}

impl io::Write for Exposition<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.fault = self.fault.or_else(|| self.read(bytes).err());
        if self.fault.is_some() { Err(io::ErrorKind::InvalidData.into()) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Calls `see` with each label's name and its value, still escaped. Returns what follows the labels.
fn read_labels(text: &[u8], mut see: impl FnMut(&[u8], &[u8])) -> Option<&[u8]> {
    let Some(mut rest) = text.strip_prefix(b"{") else { return Some(text) };
    loop {
        rest = rest.trim_ascii_start();
        if let Some(after) = rest.strip_prefix(b"}") {
            return Some(after);
        }
        let (name, after) = rest.split_at(memchr::memchr(b'=', rest)?);
        let value = after[1..].trim_ascii_start().strip_prefix(b"\"")?;
        let mut end = 0;
        while *value.get(end)? != b'"' {
            end += if value[end] == b'\\' { 2 } else { 1 };
        }
        see(name.trim_ascii_end(), &value[..end]);
        rest = value[end + 1..].trim_ascii_start();
        rest = rest.strip_prefix(b",").unwrap_or(rest);
    }
}

fn unescaped(value: &[u8]) -> impl Iterator<Item = u8> {
    let mut bytes = value.iter().copied();
    std::iter::from_fn(move || match bytes.next()? {
        b'\\' => bytes.next().map(|escaped| if escaped == b'n' { b'\n' } else { escaped }),
        plain => Some(plain),
    })
}

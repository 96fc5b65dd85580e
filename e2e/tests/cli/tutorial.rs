//! `docs/tutorial.md`, command by command.

use e2e::playground::Playground;

/// Ages and times of day differ from run to run, and so does the padding around them.
fn without_times(line: &str) -> Vec<&str> {
    let is_time = |word: &&str| {
        let word = word.trim_end_matches([')', '.', ',', ':']);
        word.starts_with(|first: char| first.is_ascii_digit()) && word.ends_with(['s', 'm', 'Z'])
    };
    line.split_whitespace().filter(|word| !is_time(word)).collect()
}

#[test]
fn every_command_works_and_prints_what_the_tutorial_shows() {
    let steps = Playground::start().follow_tutorial();
    assert!(steps.iter().filter(|step| step.promised.is_some()).count() >= 3);
    for step in &steps {
        for promised in step.promised.iter().flat_map(|text| text.lines()).filter(|line| line.trim() != "...") {
            let is_printed = step.printed.lines().any(|line| without_times(line) == without_times(promised));
            assert!(is_printed, "{}does not print {promised:?}, but:\n{}", step.commands, step.printed);
        }
    }
}

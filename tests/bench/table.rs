//! Figures as a Markdown table: a row for each measure, and a column for each operator.

use std::fmt;

pub struct Table {
    title: String,
    columns: Vec<String>,
    /// Each measure with its cells, by column.
    rows: Vec<(String, Vec<(String, String)>)>,
}

const TARGET: &str = "Target";

impl Table {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), columns: Vec::new(), rows: Vec::new() }
    }

    pub fn set(&mut self, measure: &str, column: &str, figure: impl ToString) {
        eprintln!("  {column}: {measure}: {}", figure.to_string());
        if !self.columns.iter().any(|known| known == column) {
            self.columns.push(column.into());
        }
        if !self.rows.iter().any(|(known, _)| known == measure) {
            self.rows.push((measure.into(), Vec::new()));
        }
        self.fill(measure, column, figure.to_string());
    }

    /// Gives a measure its target, if it has been taken.
    pub fn target(&mut self, measure: &str, target: &str) {
        self.fill(measure, TARGET, target.into());
    }

    /// One table for one or more runs, with the median of each number.
    pub fn median(mut runs: Vec<Self>) -> Self {
        let mut table = runs.remove(0);
        for (measure, cells) in &mut table.rows {
            for (column, text) in cells {
                let others = runs.iter().filter_map(|run| run.cell(measure, column));
                *text = median(&others.chain([&**text]).collect::<Vec<_>>());
            }
        }
        table
    }

    fn cell(&self, measure: &str, column: &str) -> Option<&str> {
        let (_, cells) = self.rows.iter().find(|(known, _)| known == measure)?;
        cells.iter().find(|(name, _)| name == column).map(|(_, text)| &**text)
    }

    fn fill(&mut self, measure: &str, column: &str, text: String) {
        if let Some((_, cells)) = self.rows.iter_mut().find(|(known, _)| known == measure) {
            cells.push((column.into(), text));
        }
    }
}

/// Word by word. Texts that differ in more than their numbers are all shown.
fn median(texts: &[&str]) -> String {
    let words: Vec<Vec<&str>> = texts.iter().map(|text| text.split(' ').collect()).collect();
    if words.iter().any(|it| it.len() != words[0].len()) {
        return texts.join("; ");
    }
    let middle = |place: usize| {
        let mut all: Vec<&str> = words.iter().map(|it| it[place]).collect();
        let number = |word: &str| word.parse::<f64>().unwrap_or_default();
        all.sort_by(|a, b| number(a).total_cmp(&number(b)));
        all[all.len() / 2]
    };
    (0..words[0].len()).map(middle).collect::<Vec<_>>().join(" ")
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns: Vec<&str> = self.columns.iter().map(String::as_str).chain([TARGET]).collect();
        writeln!(f, "### {}\n\n| | {} |", self.title, columns.join(" | "))?;
        writeln!(f, "|---|{}", "---|".repeat(columns.len()))?;
        for (measure, _) in &self.rows {
            let cells = columns.iter().map(|column| self.cell(measure, column).unwrap_or_default());
            writeln!(f, "| {measure} | {} |", cells.collect::<Vec<_>>().join(" | "))?;
        }
        Ok(())
    }
}

/// Times in milliseconds.
pub struct Times(Vec<f64>);

impl Times {
    pub fn new(mut times: Vec<f64>) -> anyhow::Result<Self> {
        anyhow::ensure!(!times.is_empty(), "nothing was timed; try more --parents or --samples");
        times.sort_by(f64::total_cmp);
        Ok(Self(times))
    }

    /// By nearest rank, so with fewer than 100 times the 99th is the longest.
    pub fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent).div_ceil(100).max(1) - 1]
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (median, tail) = (self.percentile(50), self.percentile(99));
        write!(f, "median {median:.1} ms, p99 {tail:.1} ms (n = {})", self.0.len())
    }
}

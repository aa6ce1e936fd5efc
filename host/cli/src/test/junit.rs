//! The report that CI systems read.

use super::Ran;

pub(super) fn report(suite: &str, results: &[Ran]) -> String {
    let (suite, failures) =
        (escape(suite), results.iter().filter(|ran| ran.result.is_err()).count());
    let time: f64 = results.iter().map(|ran| ran.time.as_secs_f64()).sum();
    let counts =
        format!(r#"tests="{}" failures="{failures}" errors="0" time="{time:.4}""#, results.len());
    let cases = results.iter().map(|Ran { name, time, result }| {
        let head = format!(
            r#"    <testcase classname="{suite}" name="{}" time="{:.4}""#,
            escape(name),
            time.as_secs_f64()
        );
        let Err(failure) = result else { return format!("{head}/>\n") };
        let summary = escape(&failure.lines().take(2).map(str::trim).collect::<Vec<_>>().join(" "));
        format!(
            "{head}>\n      <failure message=\"{summary}\">{}</failure>\n    </testcase>\n",
            escape(failure)
        )
    });
    let cases: String = cases.collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite name=\"{suite}\" {counts}>\n{cases}  </testsuite>\n</testsuites>\n"
    )
}

fn escape(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '"' => "&quot;".into(),
        '\n' | '\t' => c.into(),
        // XML has no way to hold these.
        '\0'..' ' | '\u{fffe}' | '\u{ffff}' => c.escape_unicode().to_string(),
        _ => c.into(),
    });
    escaped.collect()
}

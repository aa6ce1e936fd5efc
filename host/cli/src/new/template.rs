//! The files of a new plugin. They come from this repository's examples, which CI keeps working.

/// By path in the repository. `embed.rs` makes the list.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

macro_rules! source {
    ($path:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../", $path))
    };
}

const WORKSPACE: &str = source!("Cargo.toml");
const SDK: &str = source!("plugins/sdk/Cargo.toml");
const RUST: &str = source!("plugins/examples/website/src/lib.rs");
/// Where a new plugin in Go has its copy of the SDK. To Go, `vendor` means something else.
const GO_SDK: &str = "third_party/pintle";

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Language {
    #[default]
    Rust,
    Go,
    Python,
}

pub struct Names {
    pub name: String,
    pub kind: String,
    pub plural: String,
    pub group: String,
}

/// Each with its path in the new folder.
pub fn files(language: Language, names: &Names) -> Vec<(String, String)> {
    let go_mod = source!("plugins/examples/website-go/go.mod")
        .replace("../../sdk-go", &format!("./{GO_SDK}"));
    let own = match language {
        Language::Rust => vec![
            ("Cargo.toml", include_str!("manifest.toml")),
            ("src/lib.rs", RUST),
            ("rustfmt.toml", source!("rustfmt.toml")),
            (".gitignore", "/target\n/*.wasm\n"),
        ],
        Language::Go => vec![
            ("go.mod", &*go_mod),
            ("main.go", source!("plugins/examples/website-go/main.go")),
            ("controller.go", source!("plugins/examples/website-go/controller.go")),
            ("controller_test.go", source!("plugins/examples/website-go/controller_test.go")),
            ("api/v1/types.go", source!("plugins/examples/website-go/api/v1/types.go")),
            (".gitignore", "/*.wasm\n"),
        ],
        Language::Python => vec![
            ("pyproject.toml", source!("plugins/examples/website-python/pyproject.toml")),
            ("app.py", source!("plugins/examples/website-python/app.py")),
            (".gitignore", source!("plugins/examples/website-python/.gitignore")),
        ],
    };
    let shared =
        under("plugins/examples/website/").chain([("README.md", include_str!("readme.md"))]);
    let all = [own, shared.collect()].concat().into_iter();
    let mut files: Vec<_> = all.map(|(path, text)| (path.into(), rename(text, names))).collect();
    match language {
        Language::Rust => {
            // Cargo drops what the plugin does not use, and keeps the versions that were tested.
            files.push(("Cargo.lock".into(), source!("Cargo.lock").into()));
            files.extend(sdk().map(|(path, text)| (format!("vendor/pintle/{path}"), text)));
        }
        Language::Go => {
            files.push(("go.sum".into(), source!("plugins/examples/website-go/go.sum").into()));
            let sdk = under("plugins/sdk-go/").chain([("LICENSE", source!("LICENSE"))]);
            files.extend(sdk.map(|(path, text)| (format!("{GO_SDK}/{path}"), text.into())));
        }
        Language::Python => {}
    }
    files
}

/// The files in a folder of the repository, by their paths within it.
pub fn under(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(move |(path, text)| Some((path.strip_prefix(folder)?, *text)))
}

/// Whether a kind of this name would clash with a name in the code, or be no string in YAML.
pub fn is_taken(kind: &str) -> bool {
    let code = RUST.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code));
    let code = code.flat_map(|line| line.split('"').step_by(2));
    let mut words = code.flat_map(|code| code.split(|c: char| !c.is_ascii_alphanumeric()));
    let special = ["self", "null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    special.contains(&kind.to_lowercase().as_str())
        || kind == "AddToScheme"
        || (kind != "Website" && words.any(|it| it == kind))
}

/// The SDK in a workspace of its own, as it is in no registry.
fn sdk() -> impl Iterator<Item = (String, String)> {
    let mut workspace =
        String::from("[workspace]\nresolver = \"3\"\nmembers = [\"plugins/sdk\"]\n");
    let inherited = |line: &str| {
        let key = line.split([' ', '.']).next();
        SDK.lines().any(|line| line.split([' ', '.']).next() == key && line.contains("workspace"))
    };
    let mut section = "";
    for line in WORKSPACE.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        section = if line.starts_with('[') { line } else { section };
        let unused = section == "[workspace.dependencies]" && line != section && !inherited(line);
        if section.starts_with("[workspace.") && !unused {
            workspace.extend([if line == section { "\n" } else { "" }, line, "\n"]);
        }
    }
    let is_rust = |path: &str| path.starts_with("wit/") || path.starts_with("plugins/sdk/");
    let sources = FILES.iter().filter(move |(path, _)| is_rust(path)).copied();
    let fixed = sources.chain([("plugins/sdk/Cargo.toml", SDK), ("LICENSE", source!("LICENSE"))]);
    // The SDK's own tests are left out, and rustfmt would look for them.
    let copy =
        |(path, text): (&str, &str)| (path.into(), text.replace("#[cfg(test)]\nmod tests;\n", ""));
    fixed.map(copy).chain([("Cargo.toml".into(), workspace)])
}

/// In one pass, as a new name may hold an old one.
fn rename(mut text: &str, Names { name, kind, plural, group }: &Names) -> String {
    let pairs =
        [("websites", plural), ("website", name), ("Website", kind), ("example.com", group)];
    let mut renamed = String::new();
    let next = |text: &str| {
        let found = pairs.iter().filter_map(|(old, new)| Some((text.find(old)?, old.len(), *new)));
        found.min_by_key(|(start, ..)| *start)
    };
    while let Some((start, length, new)) = next(text) {
        renamed.extend([&text[..start], new]);
        text = &text[start + length..];
    }
    renamed + text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_name_may_hold_an_old_one() {
        let [name, kind, plural, group] =
            ["websites", "Page", "pages", "website.io"].map(String::from);
        let renamed =
            rename("website: Website, websites.example.com", &Names { name, kind, plural, group });
        assert_eq!(renamed, "websites: Page, pages.website.io");
    }
}

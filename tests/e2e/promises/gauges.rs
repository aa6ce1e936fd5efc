//! A plugin's gauges are bounded in number, and go with their parent.

use pintle_tests::{eventually, free_port, http_get};

use super::*;

#[test]
fn they_are_replaced_by_each_call_and_go_with_the_parent() {
    let (cluster, address) = (ControlPlane::shared(), format!("127.0.0.1:{}", free_port()));
    cluster.install_crds("puppet");
    let api = cluster.namespace("gauges");
    let host = cluster.host().plugin("puppet").namespace(api.namespace());
    let stage = Stage { host: host.args(["--metrics-listen", &address]).start(), api };
    let samples = || -> Vec<String> {
        let page = http_get(&format!("http://{address}/metrics")).unwrap_or_default().1;
        let lines = page.lines().filter_map(|it| it.strip_prefix("pintle_plugin_puppet_strings"));
        lines.map(|it| it.replace(stage.api.namespace(), "NS")).collect()
    };

    stage.script(json!([{"gauge": ["left", 2.5]}, {"gauge": ["a \"b\" \\ c\nd", 1]}]));
    eventually("there are two samples", || samples().len() == 2);
    let mut found = samples();
    found.sort();
    assert_eq!(
        found,
        [
            r#"{plugin="puppet",kind="Puppet",namespace="NS",name="p",hand="a \"b\" \\ c\nd"} 1.0"#,
            r#"{plugin="puppet",kind="Puppet",namespace="NS",name="p",hand="left"} 2.5"#,
        ]
    );

    stage.script(json!([{"repeat": [100, [{"gauge": ["{i}", 1]}]]}]));
    eventually("there are only the new ones", || samples().len() == 100);
    stage.script(json!([{"repeat": [101, [{"gauge": ["{i}", 1]}]]}]));
    stage.event("100");
    assert!(samples().len() <= 100);

    stage.script(json!([{"gauge": ["left", 1]}]));
    eventually("one is left", || samples().len() == 1);
    stage.api.delete("Puppet", "p");
    eventually("none is left", || samples().is_empty());
}

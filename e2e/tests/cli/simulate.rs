//! `simulate`, on the example's trace and on a real Prometheus.

use std::process::Command;

use e2e::prometheus::Prometheus;
use e2e::{Scratch, output, repository, tool, try_output};
use serde_json::{Value, json};

use super::{offline, transcript};

const BOTH: &str = "-f examples/fixed-target.yaml -f examples/forecast.yaml";

fn simulate(arguments: &str) -> Command {
    let mut command = offline(&format!("simulate {arguments}"));
    command.current_dir(repository());
    command
}

fn figures(command: &mut Command) -> Value {
    serde_json::from_str(&output(command.args(["-o", "json"]))).unwrap()
}

/// Half an hour in which the load doubles and falls back.
fn short_trace(scratch: &Scratch) -> std::path::PathBuf {
    scratch.write(
        "short.csv",
        "time,cores\n1799020800,4\n1799021400,4\n1799021460,8\n1799021700,8\n1799021760,4\n1799022600,4\n",
    )
}

#[test]
fn on_the_example_the_forecast_is_both_cheaper_and_safer() {
    let [fixed, forecast] = [0, 1].map({
        let all = figures(&mut simulate(&format!("{BOTH} --trace examples/generated-load.csv --startup 3m --skip 2d")));
        move |position| all[position].clone()
    });
    assert_eq!([&fixed["name"], &forecast["name"]], ["fixed-target", "web"]);
    for figure in ["replicaHours", "underProvisionedShare", "unservedShare"] {
        assert!(forecast[figure].as_f64().unwrap() < fixed[figure].as_f64().unwrap(), "{fixed} {forecast}");
    }
}

#[test]
fn a_scrape_metric_is_short_of_pods_for_less_time_than_the_same_metric_through_an_adapter() {
    let scratch = Scratch::default();
    let direct = std::fs::read_to_string(repository().join("examples/web-service.yaml")).unwrap();
    let direct = direct.replace("averageValue: 100", "averageValue: 0.8");
    let block = "type: Scrape\n      scrape:\n        port: http\n        names: [http_requests_total]";
    let indirect = direct.replace(block, "type: Pods\n      pods:\n        metric: {name: requests}");
    let [direct, indirect] = [direct, indirect].map(|spec| {
        let mut command = simulate("--startup 30s --request 1 --trace");
        command.arg(short_trace(&scratch)).arg("-f").arg(scratch.write("spec.yaml", spec));
        figures(&mut command)[0]["underProvisionedShare"].as_f64().unwrap()
    });
    assert!(0.0 < direct && direct < indirect, "{direct} against {indirect}");
}

#[test]
fn what_it_prints_and_draws() {
    let scratch = Scratch::default();
    let (trace, plot) = (short_trace(&scratch), scratch.path("plot.svg"));
    for (name, flags) in [("replay", ""), ("sweep", " --sweep --goal 97%")] {
        let printed = transcript(simulate(&format!("{BOTH}{flags} --trace")).arg(&trace).arg("--plot").arg(&plot));
        let printed: Vec<_> = printed.lines().filter(|line| !line.starts_with("replaying: ")).collect();
        insta::assert_snapshot!(name, printed.join("\n"));
        let drawn = std::fs::read_to_string(&plot).unwrap();
        assert!(drawn.contains(">fixed-target") && drawn.ends_with("</svg>\n") && !drawn.contains("NaN"), "{drawn}");
    }
}

#[test]
fn the_timeline_gives_back_the_figures_and_an_hpa_is_an_autoscaler() {
    let scratch = Scratch::default();
    let (trace, timeline) = (short_trace(&scratch), scratch.path("timeline.csv"));
    let spec = std::fs::read_to_string(repository().join("examples/fixed-target.yaml")).unwrap();
    let hpa =
        spec.replace("trimtab.dev/v1", "autoscaling/v2").replace("kind: Autoscaler", "kind: HorizontalPodAutoscaler");
    let run =
        |file| figures(simulate("--skip 1m -f").arg(file).arg("--trace").arg(&trace).arg("--timeline").arg(&timeline));
    let all = run(scratch.write("hpa.yaml", hpa));
    assert_eq!(all, run(scratch.write("autoscaler.yaml", spec)));

    let written = std::fs::read_to_string(&timeline).unwrap();
    assert!(written.starts_with("time,demand,desired,ready\n2027-01-04T00:01:00Z,4,6,6\n"), "{written}");
    let rows: Vec<Vec<f64>> =
        written.lines().skip(1).map(|row| row.split(',').skip(1).map(|cell| cell.parse().unwrap()).collect()).collect();
    let short = rows.iter().filter(|row| row[0] > row[2]).count() as f64 / rows.len() as f64;
    assert!(short > 0.0 && (all[0]["underProvisionedShare"].as_f64().unwrap() - short).abs() < 1e-12);
    assert!(
        (all[0]["replicaHours"].as_f64().unwrap() - rows.iter().map(|row| row[1]).sum::<f64>() / 720.0).abs() < 1e-9
    );
}

#[test]
fn a_name_stays_text_in_the_plot_and_no_input_is_overwritten() {
    let scratch = Scratch::default();
    let (trace, plot) = (short_trace(&scratch), scratch.path("plot.svg"));
    let spec = std::fs::read_to_string(repository().join("examples/fixed-target.yaml")).unwrap();
    let mut command = simulate("-f examples/fixed-target.yaml -f");
    output(command.arg(scratch.write("<b>&.yaml", spec)).arg("--trace").arg(&trace).arg("--plot").arg(&plot));
    assert!(std::fs::read_to_string(&plot).unwrap().contains(">fixed-target (&lt;b&gt;&amp;.yaml)<"));

    let refusal = try_output(simulate(BOTH).arg("--trace").arg(&trace).arg("--timeline").arg(&trace), "").unwrap_err();
    assert!(
        refusal.contains("would be overwritten") && std::fs::read_to_string(&trace).unwrap().starts_with("time,cores")
    );
}

#[test]
fn a_saved_reply_with_a_series_for_each_pod_is_combined() {
    let scratch = Scratch::default();
    let pod = |from: i64, value: &str| json!({"values": (from..4).map(|at| json!([1799020800 + 600 * at, value])).collect::<Vec<_>>()});
    let result = json!([pod(0, "1.5"), pod(2, "4")]);
    let reply = json!({"status": "success", "data": {"resultType": "matrix", "result": result}});
    let run = |text: &str| {
        let mut command = simulate("-f examples/fixed-target.yaml --trace");
        command.arg(scratch.write("trace", text));
        command
    };
    let expected = figures(&mut run("1799020800,1.5\n1799021400,1.5\n1799022000,5.5\n1799022600,5.5\n"));
    for text in [reply.to_string(), result.to_string()] {
        assert_eq!(figures(run(&text).args(["--combine", "sum"])), expected);
        assert!(try_output(&mut run(&text), "").unwrap_err().contains("2 series; pass --combine sum"));
    }
}

#[test]
fn a_range_query_is_paged_and_gives_what_the_same_samples_give_in_any_file() {
    // More points than Prometheus gives in one reply.
    let end = e2e::fixtures::ago(4 * 3600).as_second();
    let samples: Vec<_> = (0..=12_000).map(|at| (end - 12_000 + at, 2.0 + (at / 700 % 4) as f64)).collect();
    let (prometheus, scratch) = (Prometheus::holding(&samples), Scratch::default());
    let from_file =
        |text: String| figures(simulate("-f examples/fixed-target.yaml --trace").arg(scratch.write("trace", text)));
    let csv = |samples: &[(i64, f64)]| samples.iter().map(|(time, value)| format!("{time},{value}\n")).collect();
    let ask = |server: &str, query| {
        let until = jiff::Timestamp::from_second(end).unwrap();
        simulate(&format!(
            "-f examples/fixed-target.yaml --prometheus {server} --query {query} --since 12000s --step 1s --until {until}"
        ))
    };
    let expected = from_file(csv(&samples));
    assert_eq!(figures(&mut ask(&prometheus.url, "sum(load)+0")), expected);
    let config = scratch.write("config.yaml", json!({"prometheus": {"main": {"address": prometheus.url}}}).to_string());
    assert_eq!(figures(ask("main", "load").arg("--config").arg(config)), expected);

    let exported = |format| {
        let range = [format!("--start={}", end - 3000), format!("--end={end}"), "--step=1s".into()];
        output(
            Command::new(tool("promtool"))
                .args(["query", "-o", format, "range"])
                .args(range)
                .args([&prometheus.url, "load"]),
        )
    };
    let expected = from_file(csv(&samples[9000..]));
    assert_eq!(from_file(exported("promql")), expected);
    assert_eq!(from_file(exported("json")), expected);

    for (query, fault) in [
        ("absent_metric", "gives no samples"),
        ("load(", "rejects the query"),
        ("0-load", "must be a number of at least 0"),
    ] {
        let said = try_output(&mut ask(&prometheus.url, query), "").unwrap_err();
        assert!(said.contains(fault), "{said}");
    }
}

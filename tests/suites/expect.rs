//! Assertions on nightmend's JSON.

use serde_json::Value;

/// The text, or JSON string, holds every one of these.
macro_rules! says {
    ($text:expr, $($wanted:expr),+ $(,)?) => {{
        let value = serde_json::json!($text);
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        $(assert!(text.contains(&*$wanted), "expected `{}` in: {text}", $wanted);)+
    }};
}

/// One field of every item, as text.
pub fn each(items: &Value, pointer: &str) -> Vec<String> {
    let fields = items.as_array().unwrap().iter().map(|item| item.pointer(pointer).unwrap());
    fields.map(|field| field.as_str().map_or_else(|| field.to_string(), str::to_owned)).collect()
}

/// "plain 1.0.4" for each package that the candidate moves.
pub fn moves(candidate: &Value) -> Vec<String> {
    let moves = candidate["moves"].as_array().unwrap().iter();
    moves
        .map(|moved| {
            format!("{} {}", moved["package"].as_str().unwrap(), each(&moved["to"], "").join(","))
        })
        .collect()
}

/// "failed: why"
pub fn gate(candidate: &Value, name: &str) -> String {
    let gate =
        candidate["gates"].as_array().unwrap().iter().find(|gate| gate["name"] == name).unwrap();
    format!("{}: {}", gate["outcome"].as_str().unwrap(), gate["detail"].as_str().unwrap())
}

pub fn id(candidate: &Value) -> &str {
    candidate["id"].as_str().unwrap()
}

#[track_caller]
pub fn verdict_is(candidate: &Value, verdict: &str) {
    assert_eq!(
        candidate["verdict"], verdict,
        "{:#}\n{:#}",
        candidate["gates"], candidate["left_out"]
    );
}

/// "rule path:line" for each finding that is not set aside, sorted.
pub fn counted(report: &Value) -> Vec<String> {
    let findings =
        report["findings"].as_array().unwrap().iter().filter(|finding| finding["noise"].is_null());
    let mut places: Vec<_> = findings
        .map(|found| {
            format!(
                "{} {}:{}",
                found["rule"].as_str().unwrap(),
                found["path"].as_str().unwrap(),
                found["line"]
            )
        })
        .collect();
    places.sort();
    places
}

/// What the commands of its gates printed.
pub fn logs(world: &nightmend_testkit::World, candidate: &Value) -> String {
    world.nightmend(&format!("show {} --logs", id(candidate))).expect(0).stdout
}

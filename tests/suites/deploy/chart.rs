//! The chart against a real API server. It has no node, and only stand-ins for other projects' kinds.

use std::collections::BTreeMap;

use nightmend_testkit::{Ran, World, eventually, required, scratch};
use serde_json::{Value, json};

use super::{deployed_world, run_as_deployed, source};
use crate::expect::each;

/// Stores a document that has no unknown field, or with `dryRun=All` only judges it.
fn post(world: &World, path: &str, query: &str, document: &str) -> Value {
    world.write("document", document);
    let answer = world.shell(&format!(
        "cd {}; curl -s --cacert ../tls/ca.pem -H \"Authorization: Bearer $(cut -d, -f1 tokens)\" \
         -H 'Content-Type: application/yaml' --data-binary @{} '{}/{path}?fieldValidation=Strict&{query}'",
        scratch().join("kubernetes").display(),
        world.project.join("document").display(),
        required("NIGHTMEND_TEST_KUBERNETES")
    ));
    serde_json::from_str(&answer).unwrap_or_else(|_| panic!("{path}: {answer}"))
}

/// The document as the server would keep it.
fn accepted(world: &World, document: &str) -> Value {
    let field = |name| document.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    let (version, kind) = (field("apiVersion: "), field("kind: "));
    let plural = format!("{}s", kind.to_lowercase()).replace("ys", "ies").replace("sss", "sses");
    let root = if version == "v1" { "api" } else { "apis" };
    let answer = post(
        world,
        &format!("{root}/{version}/namespaces/default/{plural}"),
        "dryRun=All",
        document,
    );
    assert_eq!(answer["kind"], kind, "{answer}\n{document}");
    answer
}

fn prepare_cluster(world: &World) {
    for (group, version, kind) in [
        ("monitoring.coreos.com", "v1", "ServiceMonitor"),
        ("monitoring.coreos.com", "v1", "PrometheusRule"),
        ("keda.sh", "v1alpha1", "ScaledObject"),
    ] {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}]}});
        post(
            world,
            "apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            "",
            &definition.to_string(),
        );
    }
    let strict = json!({"metadata": {"name": "strict", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    post(world, "api/v1/namespaces", "", &strict.to_string());
    for namespace in ["default", "strict"] {
        let path = format!("api/v1/namespaces/{namespace}/serviceaccounts");
        eventually("the namespace has its account", || {
            post(world, &path, "", "metadata: {name: default}")["reason"] == "AlreadyExists"
        });
    }
}

fn helm(world: &World, command: &str, values: &Value) -> Ran {
    world.write("values.json", values.to_string());
    let mut helm = world.command("helm");
    helm.args(command.split(' ')).arg(source("helm/nightmend")).args(["--values", "values.json"]);
    Ran::of(
        helm.env("KUBECONFIG", scratch().join("kubernetes/config")).env("HOME", world.path("user")),
    )
}

fn least() -> Value {
    json!({"existingSecret": "stores", "images": {"nightmend": "nightmend", "worker": "nightmend-worker"}})
}

fn sets_of_values() -> [Value; 3] {
    let everything = json!({
        "existingSecret": "stores",
        "images": {"nightmend": "nightmend", "sandbox": "nightmend-sandbox", "pullSecret": "registry"},
        "settings": {
            "agent": {"tokens": 12_000_000, "usd": 2.5, "projection": false}, "sandbox": {"kind": "bubblewrap"},
            "git": {"hosts": ["git.example"], "credentials": {"git.example": {"token_variable": "GIT_TOKEN"}}}},
        "worker": {
            "sandbox": "docker", "secrets": ["forge"], "kinds": ["triage", "codefix"],
            "env": [{"name": "PIP_NO_COLOR", "value": "1"}], "egress": [{"ports": [{"port": 443}]}],
            "volumes": [{"name": "key", "secret": {"secretName": "app"}}], "volumeMounts": [{"name": "key", "mountPath": "/run/app"}]},
        "ingress": {"enabled": true, "host": "nightmend.example", "className": "edge", "tlsSecret": "tls"},
        "autoscaling": {"kind": "keda", "prometheusUrl": "http://prometheus:9090"},
        "monitoring": {"serviceMonitor": true, "rules": true, "dashboards": true, "labels": {"release": "watch"}}});
    let mut scaled = least();
    (scaled["autoscaling"], scaled["networkPolicy"]) =
        (json!({"kind": "hpa"}), json!({"enabled": false}));
    [least(), everything, scaled]
}

fn check_workload(world: &World, workload: &Value, starts: bool) {
    let (pod, container) = (
        &workload["spec"]["template"]["spec"],
        &workload["spec"]["template"]["spec"]["containers"][0],
    );
    let arguments = each(&container["args"], "");
    let admits = |namespace: &str| {
        let pod = json!({"metadata": {"name": "trial"}, "spec": pod}).to_string();
        post(world, &format!("api/v1/namespaces/{namespace}/pods"), "dryRun=All", &pod)
    };
    assert_eq!(admits("default")["kind"], "Pod", "{}", admits("default"));
    let is_worker = arguments[0] == "worker";
    assert_eq!(admits("strict")["kind"] == "Pod", !is_worker, "{}", admits("strict"));
    assert!(!pod.to_string().contains("hostPath") && (is_worker || container["envFrom"].is_null()));
    if starts {
        let pair = |one: &Value| {
            (
                one["name"].as_str().unwrap().to_owned(),
                one["value"].as_str().unwrap_or_default().to_owned(),
            )
        };
        run_as_deployed(
            world,
            &arguments,
            BTreeMap::from_iter(container["env"].as_array().unwrap().iter().map(pair)),
        );
    }
}

#[tokio::test]
async fn an_api_server_takes_the_chart_and_nightmend_takes_its_commands() {
    let world = deployed_world().await;
    prepare_cluster(&world);
    let mut kinds = Vec::new();
    for (number, values) in sets_of_values().iter().enumerate() {
        helm(&world, "lint --strict --kube-version 1.34.0", values).expect(0);
        let rendered =
            helm(&world, "template trial --kube-version 1.34.0", values).expect(0).stdout;
        for document in rendered.split("\n---\n").filter(|document| document.contains("\nkind: ")) {
            let kept = accepted(&world, document);
            if kept["spec"]["template"].is_object() {
                check_workload(&world, &kept, number < 2);
            }
            match kept["kind"].as_str().unwrap() {
                "ConfigMap" => assert_eq!(
                    kept["data"]["cost.json"],
                    super::text_of("helm/nightmend/dashboards/cost.json")
                ),
                "PrometheusRule" => says!(
                    kept,
                    "NightmendNightMissed",
                    "{{ $labels.project }}",
                    r#""release":"watch""#
                ),
                _ => {}
            }
            kinds.push(kept["kind"].clone());
        }
        // The hook would wait for a node to run it.
        helm(&world, "upgrade fleet --install --no-hooks", values).expect(0);
    }
    says!(
        kinds,
        "Job",
        "PodDisruptionBudget",
        "NetworkPolicy",
        "Ingress",
        "HorizontalPodAutoscaler"
    );
    says!(kinds, "ScaledObject", "ServiceMonitor", "PrometheusRule", "ConfigMap");
}

#[test]
fn bad_values_are_refused_by_name() {
    let world = World::new();
    says!(
        helm(&world, "template trial --kube-version 1.32.0", &least()).expect(1).stderr,
        "Kubernetes 1.33"
    );
    for (key, value, cause) in [
        ("existingSecret", json!(""), "existingSecret"),
        ("worker", json!({"replica": 3}), "replica"),
        ("worker", json!({"sandbox": "none"}), "bubblewrap"),
        ("worker", json!({"sandbox": "docker"}), "images.sandbox"),
        (
            "settings",
            json!({"database": {"url": "postgres://db"}}),
            "existingSecret as database-url",
        ),
        ("autoscaling", json!({"kind": "keda"}), "prometheusUrl"),
    ] {
        let mut values = least();
        values[key] = value;
        says!(
            helm(&world, "template trial --kube-version 1.34.0", &values).expect(1).stderr,
            cause
        );
    }
}

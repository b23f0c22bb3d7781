//! The nine collections, from the store and from a real Bolt server.

use nightmend_core::graph::Collection;
use nightmend_testkit::graph::Graph;
use nightmend_testkit::{World, free_port, samples::token};
use serde_json::{Value, json};

use super::samples::nuclei;
use super::{import, listed, load, only, parts};
use crate::expect::each;

/// What both forms of the graph have.
const COMMON: &str = r#"
    domain:Domain {"name": "example"}
    shop:Subdomain {"name": "shop.example"}
    ip:IP {"address": "203.0.113.9"}
    port:Port {"number": 443, "protocol": "tcp"}
    https:Service {"name": "https", "product": "nginx", "version": "1.2"}
    site:BaseURL {"url": "https://shop.example"}
    domain HAS_SUBDOMAIN shop RESOLVES_TO ip HAS_PORT port RUNS_SERVICE https SERVES_URL site
    search:Endpoint {"path": "/search", "method": "GET"}
    q:Parameter {"name": "q", "type": "query", "is_injectable": true}
    sqli FOUND_AT search
    sqli AFFECTS_PARAMETER q
    muted:Vulnerability:Muted {"id": "muted", "name": "Muted", "severity": "high"}
    lib:Technology {"name": "plain", "version": "1.0.0"}
    cwe:MitreData {"cwe_id": "CWE-400"}
    capec:Capec {"capec_id": "CAPEC-125"}
    site USES_TECHNOLOGY lib HAS_KNOWN_CVE cve HAS_CWE cwe HAS_CAPEC capec
    exploit:ExploitGvm {"id": "x1", "source": "gvm"}
    exploit EXPLOITED_CVE cve
    hunt:GithubHunt {}
    repo:GithubRepository {"name": "acme/tools"}
    path:GithubPath {"path": "deploy.sh"}
    key:GithubSecret {"secret_type": "AWS key", "sample": "hunter-one"}
    env:GithubPath {"path": ".env"}
    file:GithubSensitiveFile {"secret_type": "dotenv"}
    domain HAS_GITHUB_HUNT hunt HAS_REPOSITORY repo HAS_PATH path CONTAINS_SECRET key
    repo HAS_PATH env CONTAINS_SENSITIVE_FILE file
    chain:AttackChain {"chain_id": "c1", "title": "Take the shop", "status": "completed", "attack_path_type": "cve", "phases_reached": ["recon", "exploitation"]}
    draft:AttackChain {"chain_id": "c2", "status": "aborted"}
    one:ChainStep {}
    two:ChainStep {}
    three:ChainStep {}
    won:ChainFinding {"finding_id": "f1", "finding_type": "exploit_success", "severity": "critical", "title": "A shell"}
    login:ChainFinding {"finding_id": "f2", "finding_type": "credential_found", "severity": "high", "evidence": "admin hunter-two", "target_ip": "203.0.113.9"}
    note:ChainFinding {"finding_id": "f3", "finding_type": "service_identified"}
    miss:ChainFailure {}
    chain CHAIN_TARGETS ip
    chain HAS_STEP one FAILED_WITH miss
    two PRODUCED login CREDENTIAL_FOR https
    three PRODUCED won FOUND_ON shop
    won FINDING_RELATES_CVE cve
    cert:Certificate {"subject_cn": "shop.example", "issuer": "A CA", "not_after": "2020-03-04T00:00:00Z", "san": ["shop.example"]}
    site HAS_CERTIFICATE cert"#;

/// As RedAmon's queries expect it.
const AS_READ: &str = r#"
    sqli:Vulnerability {"id": "v1", "name": "SQL injection", "severity": "high", "source": "nuclei", "cve_ids": ["CVE-2098-0007"]}
    search BELONGS_TO site
    cve:CVE {"id": "CVE-2099-0001", "cvss_score": 7.5, "description": "A flaw"}
    check:Vulnerability {"id": "v2", "name": "No CSP", "severity": "low", "source": "security_check", "category": "missing_csp", "matched_at": "https://shop.example"}
    site HAS_VULNERABILITY check
    chain HAS_STEP two
    chain HAS_STEP three"#;

/// As its scanners store it. The last tenant to write a shared CVE has its name on it.
const AS_WRITTEN: &str = r#"
    sqli:Vulnerability {"id": "v1", "name": "SQL injection", "severity": "high", "source": "nuclei", "cves": ["CVE-2098-0007"]}
    site HAS_ENDPOINT search
    shop BELONGS_TO domain
    cve:CVE {"id": "CVE-2099-0001", "cvss": 7.5, "description": "A flaw", "user_id": "them"}
    check:Vulnerability {"id": "v2", "name": "No CSP", "severity": "low", "source": "security_check", "type": "missing_csp", "url": "https://shop.example"}
    choice:ChainDecision {}
    one NEXT_STEP two LED_TO choice DECISION_PRECEDED three"#;

/// Another tenant's nodes: one to start each collection, and one at the end of many edges of ours.
const THEIRS: &str = r#"
    t1:Vulnerability {"id": "theirs", "name": "theirs", "source": "security_check"}
    t2:Technology {"name": "theirs"}
    t3:ExploitGvm {"id": "theirs"}
    t4:Domain {"name": "theirs"}
    t5:Subdomain {"name": "theirs"}
    t6:ChainFinding {"finding_id": "theirs", "finding_type": "access_gained"}
    t7:AttackChain {"chain_id": "a-theirs", "status": "active"}
    t8:Certificate {"subject_cn": "theirs"}
    t9:Parameter {"name": "theirs"}
    t10:GithubSecret {"secret_type": "theirs"}
    t11:BaseURL {"url": "https://a.theirs"}
    t12:CVE {"id": "CVE-2098-6666", "description": "theirs"}
    t13:Service {"name": "theirs", "user_id": "us", "project_id": "another"}
    t2 HAS_KNOWN_CVE cve
    t2 HAS_KNOWN_CVE t12
    t3 EXPLOITED_CVE cve
    t3 EXPLOITED_CVE t12
    t4 HAS_SUBDOMAIN t5 RESOLVES_TO ip
    domain HAS_SUBDOMAIN t5
    t7 HAS_STEP one PRODUCED t6
    sqli AFFECTS_PARAMETER t9
    path CONTAINS_SECRET t10
    t11 HAS_ENDPOINT search
    t11 HAS_CERTIFICATE cert
    port RUNS_SERVICE t13"#;

fn graph(form: &str) -> Graph {
    Graph::default().with("us", COMMON).with("us", form).with("them", THEIRS)
}

fn collections(world: &World, from: &str) -> Value {
    Collection::ALL
        .iter()
        .map(|name| {
            (
                name.as_str(),
                world.nightmend(&format!("graph show {name} --from {from}")).expect(0).json(),
            )
        })
        .collect()
}

#[test]
fn both_forms_give_the_same_collections_from_the_store_and_from_bolt() {
    let mut answers = Vec::new();
    for form in [AS_READ, AS_WRITTEN] {
        let (mut world, graph) = (World::new(), graph(form));
        graph.serve(&mut world, "us");
        world.write("../graph.json", graph.export());
        says!(world.nightmend("graph load ../graph.json").expect(2).error(), "them/p", "us/p");
        world.report("graph load ../graph.json --tenant us/p", 0);
        answers.extend(["store", "neo4j"].map(|from| collections(&world, from)));
        assert_eq!(world.shell("grep -ac 'theirs\\|hunter-' ../home/nightmend.db* | grep -v '\\(^\\|:\\)0$' || true"), "");
        world.token("t --role viewer --project other");
        assert_eq!(
            world.nightmend("graph show assets --project other").expect(0).json(),
            json!([])
        );
    }
    answers.iter().for_each(|answer| assert_eq!(*answer, answers[0]));
    let all = &answers[0];
    assert_eq!(each(&all["vulnerabilities"], "/vuln_id"), ["v1", "v2"]);
    for (pointer, expected) in [
        (
            "/vulnerabilities/0/endpoints",
            json!([{"path": "/search", "method": "GET", "url": "https://shop.example"}]),
        ),
        (
            "/vulnerabilities/0/parameters",
            json!([{"name": "q", "type": "query", "is_injectable": true}]),
        ),
        ("/cve_chains/0/cves/0/cvss", json!(7.5)),
        ("/cve_chains/0/capecs", json!(["CAPEC-125"])),
        ("/cve_chains/0/exploit_count", json!(1)),
        (
            "/secrets/0/secrets",
            json!([{"path": "deploy.sh", "secret_type": "AWS key", "sample": "[withheld]"}]),
        ),
        ("/secrets/0/sensitive_files", json!([{"path": ".env", "secret_type": "dotenv"}])),
        ("/exploits/0/affected_technologies", json!(["plain"])),
        (
            "/assets",
            json!([{"subdomain": "shop.example", "ip": "203.0.113.9", "urls": ["https://shop.example"],
                           "services": [{"port": 443, "protocol": "tcp", "service": "https", "product": "nginx", "version": "1.2"}]}]),
        ),
        ("/chain_findings/0/chain_id", json!("c1")),
        ("/chain_findings/0/target_type", json!("Subdomain")),
        ("/chain_findings/0/related_cves", json!(["CVE-2099-0001"])),
        ("/chain_findings/1/credential_service", json!("https")),
        ("/attack_chains/0/findings_count", json!(2)),
        ("/attack_chains/0/failures_count", json!(1)),
        ("/attack_chains/0/targets", json!([{"type": "IP", "value": "203.0.113.9"}])),
        ("/certificates/0/cert_status", json!("expired")),
        ("/security_checks/0/affected_url", json!("https://shop.example")),
        ("/security_checks/0/category", json!("missing_csp")),
    ] {
        assert_eq!(all.pointer(pointer), Some(&expected), "{pointer}");
    }
    let sizes = Collection::ALL.iter().map(|name| all[name.as_str()].as_array().unwrap().len());
    assert_eq!(Vec::from_iter(sizes), [2, 1, 1, 1, 1, 2, 1, 1, 1]);
}

#[test]
fn a_failed_collection_makes_the_triage_incomplete_and_closes_nothing() {
    let mut world = World::new();
    world.write("README", "A shop");
    let dated = r#"stamped:Certificate {"subject_cn": "old", "not_after": "datetime('2020-01-01T00:00:00Z')"}"#;
    graph(AS_WRITTEN).with("us", dated).serve(&mut world, "us");
    world.nightmend("policy set hosts.shop.example=.").expect(0);
    world.report("run .", 0);
    let before = listed(&world, "");
    says!(before, "The certificate old has expired", "acme/tools/deploy.sh");
    // Not the one that the other tests use, since wrong passwords lock an account.
    world.set("NEO4J_USER", "stranger");
    for (variable, value) in [
        ("NEO4J_PASSWORD", token("wrong")),
        ("NEO4J_URI", format!("bolt://127.0.0.1:{}", free_port())),
    ] {
        world.set(variable, &value);
        let report = world.report("graph triage", 3);
        assert_eq!(report["status"], "incomplete");
        says!(report["problems"], "certificates", "could not be collected from Neo4j");
        assert!(!report.to_string().contains(&token("wrong")));
    }
    assert_eq!(world.report("run .", 3)["status"], "incomplete");
    assert_eq!(listed(&world, ""), before);
}

#[test]
fn what_a_pentest_proved_on_a_host_joins_the_upgrade_in_its_repository() {
    let world = World::python("plain==1.0.0\n");
    world.nightmend("policy set hosts.*.example=.").expect(0);
    says!(load(&world, &[COMMON, AS_READ].concat())["problems"], "was never added or run");
    let before = listed(&world, "");
    world.report("run .", 0);
    let upgrade = only(&listed(&world, "--type dependency_update"));
    assert_eq!(upgrade["id"], before[0]["id"], "the exploited flaw keeps its id");
    assert_eq!(
        parts(&upgrade),
        [
            "chain_exploit_success 1200",
            "confirmed_exploit 1000",
            "chain_reachability 200",
            "cvss_score 75",
            "severity_weight 50"
        ]
    );
    assert_eq!(
        (&upgrade["capec_ids"], &upgrade["exploit_available"], &upgrade["status"]),
        (&json!(["CAPEC-125"]), &json!(true), &json!("code_review"))
    );
    assert_eq!(
        upgrade["attack_chain_path"],
        "Take the shop: recon → exploitation → exploit success"
    );
    assert_eq!(
        each(&listed(&world, "--repo infrastructure"), "/remediation_type"),
        ["secret_rotation"; 2]
    );
}

#[test]
fn work_keeps_its_id_and_its_decision_when_its_host_is_given_to_a_repository() {
    let world = World::new();
    world.write("README", "A shop");
    load(
        &world,
        r#"v:Vulnerability {"id": "v", "name": "Old TLS", "severity": "high", "target_hostname": "shop.example"}"#,
    );
    let id = crate::expect::id(&only(&listed(&world, ""))).to_owned();
    world.nightmend(&format!("remediation dismiss {id}")).expect(0);
    world.nightmend("policy set hosts.shop.example=.").expect(0);
    world.report("run .", 0);
    assert_eq!(only(&listed(&world, "--status dismissed --repo ."))["id"], id);
    assert_eq!((listed(&world, ""), listed(&world, "--status resolved")), (json!([]), json!([])));

    world.nightmend("policy set hosts.shop.example=").expect(0);
    world.report("graph triage", 0);
    assert_eq!(only(&listed(&world, ""))["target"], "infrastructure");
    world.write("../graph.json", "");
    says!(world.nightmend("graph load ../graph.json").expect(2).error(), "is empty");
}

#[test]
fn imported_web_findings_are_part_of_the_graph_and_are_counted_once() {
    let world = World::new();
    import(&world, "nuclei.jsonl", nuclei("http://10.1.1.1:8080/ping", "cwe-78", 1), "");
    assert_eq!(
        parts(&only(&world.report("graph triage", 0)["remediations"])),
        ["dast_confirmed 150", "injectable_param 100", "severity_weight 40"]
    );
    let all = collections(&world, "store");
    assert_eq!(only(&all["vulnerabilities"])["endpoints"][0]["url"], "http://10.1.1.1:8080");
    assert_eq!(only(&all["assets"])["services"][0]["port"], 8080);
}

#[test]
fn an_export_that_is_cut_off_or_of_something_else_is_refused() {
    let (world, whole) = (World::new(), Graph::default().with("us", COMMON).export());
    for (content, cause) in [
        (&whole[..300], "is cut off"),
        ("{\"a\": 1}", "neither a node"),
        ("a,b\n", "is not an export"),
    ] {
        world.write("graph.json", content);
        says!(
            world.nightmend("graph load graph.json").expect(2).error(),
            cause,
            "apoc.export.json"
        );
    }
}

//! What a release stored opens, whole.

use nightmend_testkit::{World, postgres};
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection};

use crate::expect::each;

const SHOP: &str = "https://git.example/acme/shop";

#[tokio::test]
async fn schema_1_opens_whole_on_sqlite() {
    let world = World::new();
    let url = format!("sqlite://{}?mode=rwc", world.path("home/nightmend.db").display());
    let dump = format!("PRAGMA foreign_keys = OFF; {}", include_str!("schema-1.sqlite.sql"));
    restore(&world, &url, &dump).await;
    has_everything(&world);
}

#[tokio::test]
async fn schema_1_opens_whole_on_postgres() {
    let (mut world, url) = (World::new(), postgres::fresh_database().await);
    restore(&world, &url, include_str!("schema-1.postgres.sql")).await;
    world.set("NIGHTMEND_DATABASE_URL", url);
    has_everything(&world);
}

#[tokio::test]
async fn what_schema_1_called_verified_though_no_test_reached_it_needs_unverified() {
    let world = World::new();
    let url = format!("sqlite://{}?mode=rwc", world.path("home/nightmend.db").display());
    let dump =
        include_str!("schema-1.sqlite.sql").replace(r#""exercised":"yes""#, r#""exercised":"no""#);
    restore(&world, &url, &format!("PRAGMA foreign_keys = OFF; {dump}")).await;
    let waiting = world.nightmend("list --format json").expect(0).json()["candidates"].take();
    assert_eq!(each(&waiting, "/verdict"), ["unverifiable"; 2]);
    let id = &each(&waiting, "/id")[0];
    let refusal = world.nightmend(&format!("approve {id}")).expect(2);
    says!(refusal.error(), "no test reaches the change", "--unverified");
    world.nightmend(&format!("export {id} ../package")).expect(0);
    says!(world.read("../package/approval-request.json"), r#""verdict": "unverifiable""#);
    // The applied file has left the database, and not only its row.
    let stored = world.shell("cat ../home/nightmend.db* | tr -c '[:print:]' '~'");
    assert!(!stored.contains("# Kept low~~plain==1.0.0"));
}

async fn restore(world: &World, url: &str, dump: &str) {
    sqlx::any::install_default_drivers();
    let dump = dump.replace("@HOME@", world.project.parent().unwrap().to_str().unwrap());
    let mut connection = sqlx::AnyConnection::connect(url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(dump)).execute(&mut connection).await.unwrap();
    connection.close().await.unwrap();
}

/// A folder with an applied patch; three repositories whose fixes are published, rejected and
/// waiting; and one that was added under two spellings, which halted its campaign.
fn has_everything(world: &World) {
    let json =
        |command: &str| world.nightmend(&format!("{command} --format json")).expect(0).json();
    let sorted = |items: &Value, fields: &[&str]| {
        let line = |item: &Value| {
            let words = fields
                .iter()
                .map(|field| item[field].as_str().unwrap().rsplit('/').next().unwrap());
            Vec::from_iter(words).join(" ").replace(".git", "").to_lowercase()
        };
        let mut lines = Vec::from_iter(items.as_array().unwrap().iter().map(line));
        lines.sort();
        lines
    };
    assert_eq!(
        sorted(&json("repo list")["repositories"], &["location"]),
        ["published", "rejected", "shop", "waiting"]
    );

    let candidates = json("list --all")["candidates"].take();
    let states = sorted(&candidates, &["target", "state"]);
    assert_eq!(
        states,
        [
            "project applied",
            "published published",
            "rejected rejected",
            "shop approved",
            "shop awaiting_approval",
            "shop published",
            "shop superseded",
            "waiting awaiting_approval"
        ]
    );
    let mut decisions = Vec::new();
    for id in each(&candidates, "/id") {
        let candidate = json(&format!("show {id}"));
        decisions.extend(sorted(&candidate["approvals"], &["decision", "note"]));
        // This checks its seal.
        world.nightmend(&format!("export {id} ../{id}")).expect(0);
        says!(world.read(&format!("../{id}/patch.diff")), "+plain==1.0.4");
        for work in each(&candidate["remediations"], "") {
            assert_eq!(json(&format!("remediation show {work}"))["target"], candidate["target"]);
        }
    }
    decisions.sort();
    assert_eq!(decisions, ["approve ", "approve ", "approve ", "approve fine", "reject later"]);
    assert_eq!(each(&json("pulls")["pulls"], "/number"), ["1", "1"]);

    assert_eq!(
        sorted(
            &json("remediations --type dependency_update")["remediations"],
            &["target", "status"]
        ),
        ["published pr_created", "rejected no_fix", "shop pr_created", "waiting code_review"]
    );
    let dismissed = json("remediations --status dismissed")["remediations"].take();
    assert_eq!(each(&dismissed, "/ruling/note"), ["trusted"]);
    assert_eq!(
        json(&format!("remediations --repo {SHOP}"))["remediations"].as_array().unwrap().len(),
        1
    );
    assert_eq!(json("affected plain")["affected"].as_array().unwrap().len(), 5);

    let campaign = json("campaign show shop");
    assert_eq!(sorted(&campaign["repositories"], &["target", "state"]), ["shop open"]);
    assert_eq!(json("policy show")["labels"][0], "security");
    says!(json("token list"), "lead");
    says!(json("audit"), "campaign.approve", "release-team");

    let applied = each(&candidates, "/state").iter().position(|state| state == "applied").unwrap();
    world.write("requirements.txt", "# Kept low\r\nplain==1.0.4\r\n");
    world.nightmend(&format!("rollback {}", each(&candidates, "/id")[applied])).expect(0);
    assert_eq!(world.read("requirements.txt"), "# Kept low\r\nplain==1.0.0\r\n");
}

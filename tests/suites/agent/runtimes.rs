//! Patches to Ruby, PHP and Java are verified by the project's own tests.

use std::path::Path;
use std::process::Stdio;

use nightmend_testkit::{Daemon, World, free_port};
use serde_json::Value;

use crate::expect::{gate, verdict_is};

const MAVEN_REPOSITORY: &str = "/usr/share/maven-repo";

/// Verifies the patch that replaces `n + 2` in `file`.
fn verify(world: &World, file: &str, replacement: &str, test: &str, code: i32) -> Value {
    world.shell(&format!(
        "sed -i 's/n + 2/{replacement}/' {file}; git diff > ../change.diff; git reset -q --hard"
    ));
    let mut report = world.report(&format!("verify . --patch ../change.diff --test {test}"), code);
    report["candidates"][0].take()
}

/// `file` doubles by adding two, which is right for two and wrong for three.
fn expect_both_outcomes(world: &World, file: &str, three: &str, broken: &str) {
    world.shell("git init -q; git add .; git commit -qm base");
    let fixed = verify(world, file, "n * 2", three, 0);
    verdict_is(&fixed, "verified");
    says!(gate(&fixed, "regression"), "2 tests passed");
    let breaking = verify(world, file, "n + 3", three, 1);
    verdict_is(&breaking, "failed");
    says!(gate(&breaking, "regression"), broken);
}

#[test]
fn ruby_runs_minitest_and_rspec_with_no_gem_to_install() {
    let world = World::new();
    world.write("Gemfile", "source \"https://gems.example\"\n");
    world.write("lib/app.rb", "def twice(n)\n  n + 2\nend\n");
    world.write(
        "test/app_test.rb",
        "require 'minitest/autorun'\nrequire 'app'\nclass AppTest < Minitest::Test\n  \
         def test_three\n    assert_equal 6, twice(3)\n  end\nend\n",
    );
    world.write(
        "spec/app_spec.rb",
        "require 'app'\nRSpec.describe 'twice' do\n  it('two') { expect(twice(2)).to eq 4 }\nend\n",
    );
    expect_both_outcomes(&world, "lib/app.rb", "test_three", "spec/app_spec.rb::twice two fails");
}

#[test]
fn php_runs_the_machines_phpunit_with_the_projects_autoloader() {
    let world = World::new();
    world.write("composer.json", r#"{"autoload": {"files": ["src/app.php"]}}"#);
    world.write("src/app.php", "<?php\nfunction twice($n) { return $n + 2; }\n");
    world.write(
        "tests/AppTest.php",
        "<?php\nclass AppTest extends PHPUnit\\Framework\\TestCase {\n  \
         function testTwo() { $this->assertSame(4, twice(2)); }\n  \
         function testThree() { $this->assertSame(6, twice(3)); }\n}\n",
    );
    expect_both_outcomes(&world, "src/app.php", "testThree", "AppTest::testTwo fails");
}

/// The version that Debian really has. The others are only pointers to it.
fn plugin(name: &str) -> String {
    let name = format!("maven-{name}-plugin");
    let folder = Path::new(MAVEN_REPOSITORY).join("org/apache/maven/plugins").join(&name);
    let versions = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let version = versions
        .map(|version| version.into_string().unwrap())
        .find(|version| folder.join(format!("{version}/{name}-{version}.jar")).exists())
        .unwrap();
    format!("<plugin><artifactId>{name}</artifactId><version>{version}</version></plugin>")
}

#[test]
fn maven_uses_the_operators_mirror_and_no_committed_report() {
    let (mut world, port) = (World::new(), free_port());
    let _mirror = Daemon::listening(
        world
            .command("python3")
            .args(["-m", "http.server", "--bind", "127.0.0.1", "--directory", MAVEN_REPOSITORY])
            .arg(port.to_string())
            .stdout(Stdio::null())
            .stderr(Stdio::null()),
        port,
    );
    world.write(
        "../operator/.m2/settings.xml",
        format!(
            "<settings><mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf>\
             <url>http://127.0.0.1:{port}</url></mirror></mirrors></settings>"
        ),
    );
    let home = world.shell("cd ../operator; pwd");
    world.set("MAVEN_OPTS", format!("-Duser.home={}", home.trim()));
    world.write(
        "pom.xml",
        format!(
            "<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId>\
             <artifactId>app</artifactId><version>1</version><properties>\
             <maven.compiler.source>8</maven.compiler.source>\
             <maven.compiler.target>8</maven.compiler.target></properties>\
             <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId>\
             <version>4.13.2</version><scope>test</scope></dependency></dependencies>\
             <build><plugins>{}</plugins></build></project>",
            ["resources", "compiler", "surefire"].map(plugin).concat()
        ),
    );
    // So short a build gains nothing from the optimising compiler.
    world.write("nightmend.toml", "[test]\nenv = { MAVEN_OPTS = \"-XX:TieredStopAtLevel=1\" }\n");
    let file = "src/main/java/App.java";
    world.write(file, "class App {\n  static int twice(int n) { return n + 2; }\n}\n");
    world.write(
        "src/test/java/AppTest.java",
        "import org.junit.*;\npublic class AppTest {\n  \
         @Test public void two() { Assert.assertEquals(4, App.twice(2)); }\n  \
         @Test public void three() { Assert.assertEquals(6, App.twice(3)); }\n}\n",
    );
    world.write(
        "target/surefire-reports/TEST-Stale.xml",
        r#"<testsuite><testcase classname="Stale" name="passes"/></testsuite>"#,
    );
    expect_both_outcomes(&world, file, "AppTest.three", "AppTest::two fails");
}

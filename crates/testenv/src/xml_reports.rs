//! Test reports in XML: JUnit's, and Visual Studio's TRX.

use std::collections::HashMap;

use nightmend_packages::pattern;
use nightmend_packages::xml::{child, content, is_too_deep};
use roxmltree::{Document, Node};

use crate::results::{Status, TestRun};

impl TestRun {
    /// A report that cannot be read adds no test, and so vouches for nothing.
    pub fn add_xml_report(&mut self, xml: &str) {
        let Ok(xml) = nightmend_core::text::decode(xml.as_bytes()) else { return };
        let xml = xml.trim_start();
        let Some(Ok(document)) = (!is_too_deep(xml)).then(|| Document::parse(xml)) else { return };
        match document.root_element().tag_name().name() {
            "TestRun" => self.add_trx(&document),
            _ => self.add_junit(&document),
        }
    }

    fn add_junit(&mut self, document: &Document<'_>) {
        for case in named(document.root(), "testcase") {
            let any = |tags: [&str; 2]| tags.iter().find_map(|tag| child(case, tag));
            let [class, test] = ["classname", "name"].map(|key| case.attribute(key).unwrap_or(""));
            let name = format!("{class}::{}", bracketed(test));
            match any(["failure", "error"]) {
                Some(failure) => self.record(&name, Status::Failed, &message(failure, test)),
                // Some runners warn in place of a test that they could not run.
                None if any(["skipped", "warning"]).is_some() => {
                    self.record(&name, Status::Skipped, "")
                }
                None => self.record(&name, Status::Passed, ""),
            }
        }
    }

    fn add_trx(&mut self, document: &Document<'_>) {
        let classes: HashMap<&str, &str> = named(document.root(), "UnitTest")
            .filter_map(|test| {
                test.attribute("id").zip(child(test, "TestMethod")?.attribute("className"))
            })
            .collect();
        // A test with rows of data counts only through its rows.
        let results = named(document.root(), "UnitTestResult");
        for result in results.filter(|result| child(*result, "InnerResults").is_none()) {
            let class = result.attribute("testId").and_then(|id| classes.get(id));
            // The assembly may follow the class.
            let class = class.and_then(|class| class.split(',').next()).unwrap_or_default();
            let test = result.attribute("testName").unwrap_or_default();
            let test = test.strip_prefix(&format!("{class}.")).unwrap_or(test);
            let status = match result.attribute("outcome") {
                Some("Passed") => Status::Passed,
                Some("Failed" | "Error" | "Timeout" | "Aborted") => Status::Failed,
                _ => Status::Skipped,
            };
            let message = named(result, "Message").next().map(content).unwrap_or_default();
            self.record(&format!("{class}::{}", bracketed(test)), status, &message);
        }
    }
}

fn named<'a, 't>(node: Node<'a, 't>, tag: &'static str) -> impl Iterator<Item = Node<'a, 't>> {
    node.descendants().filter(move |node| node.tag_name().name() == tag)
}

/// With its parameters in square brackets, so that a test answers to its method's bare name.
fn bracketed(test: &str) -> String {
    match pattern!(r"(?s)^(\w+)(?: ?\((.*)\)(\[.*\])?| with data set (.*))$").captures(test) {
        None => test.to_owned(),
        Some(parts) => {
            let part = |number| parts.get(number).map_or("", |part| part.as_str());
            format!("{}[{}{}]{}", part(1), part(2), part(4), part(3)).replacen("[]", "", 1)
        }
    }
}

/// Some runners have no attribute for it, and start the text with the test's own name.
fn message(failure: Node<'_, '_>, test: &str) -> String {
    let text = content(failure);
    let first = text.lines().find(|line| !line.is_empty() && !line.contains(&format!("::{test}")));
    failure.attribute("message").or(first).unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use crate::results::tests::{empty_run, outcomes};

    #[test]
    fn junit_reports_add_up_and_tests_keep_their_methods_names() {
        let mut run = empty_run();
        run.add_xml_report(
            r#"<testsuite><testcase classname="a.B" name="adds()"><system-out><![CDATA[<!ENTITY]]></system-out></testcase>
               <testcase classname="a.B" name="rows(int)[1]"><skipped/></testcase></testsuite>"#,
        );
        run.add_xml_report(
            "<testsuites><testsuite><testcase classname='C' name='testX with data set #0'>\
             <failure>C::testX with data set #0 (1)\nFailed asserting\n\nC.php:3</failure></testcase>\
             <testcase classname='C' name='Warning'><warning/></testcase></testsuite></testsuites>",
        );
        assert_eq!(
            outcomes(&run),
            [
                ("C::Warning", [0, 0, 1]),
                ("C::testX[#0]", [0, 1, 0]),
                ("a.B::adds", [1, 0, 0]),
                ("a.B::rows[int][1]", [0, 0, 1])
            ]
        );
        assert_eq!(run.tests["C::testX[#0]"].message, "Failed asserting");
    }

    #[test]
    fn trx_results_are_joined_to_their_classes() {
        let mut run = empty_run();
        run.add_xml_report(
            "\u{FEFF}<?xml version='1.0'?><TestRun xmlns='urn:trx'><Results>\
             <UnitTestResult testId='1' testName='A.B.Adds(n: 1)' outcome='Passed'/>\
             <UnitTestResult testId='1' testName='Later' outcome='NotExecuted'/>\
             <UnitTestResult testId='1' testName='Rows' outcome='Failed'><InnerResults>\
             <UnitTestResult testId='1' testName='Rows (2)' outcome='Failed'>\
             <Output><ErrorInfo><Message>wrong</Message></ErrorInfo></Output></UnitTestResult>\
             </InnerResults></UnitTestResult></Results><TestDefinitions>\
             <UnitTest id='1'><TestMethod className='A.B, Tests'/></UnitTest></TestDefinitions></TestRun>",
        );
        assert_eq!(
            outcomes(&run),
            [
                ("A.B::Adds[n: 1]", [1, 0, 0]),
                ("A.B::Later", [0, 0, 1]),
                ("A.B::Rows[2]", [0, 1, 0])
            ]
        );
        assert_eq!(run.tests["A.B::Rows[2]"].message, "wrong");
    }

    #[test]
    fn a_cut_or_bottomless_report_adds_nothing() {
        let mut run = empty_run();
        run.add_xml_report("<testsuite><testcase name='a'/>");
        run.add_xml_report(&"<testcase>".repeat(100_000));
        assert!(run.tests.is_empty());
    }
}

//! pip-audit's JSON, and the bare list of its first versions. It gives no severity.

use nightmend_core::Ecosystem;

use crate::read::Record;
use crate::read::collector::Collector;
use crate::read::format::{Form, Format};
use crate::read::json::Object;
use crate::read::packages::Component;
use crate::read::values::{text, texts};
use crate::read::versions::next_fix;

pub const FORMAT: Format = Format {
    name: "pip-audit",
    forms: &[Form::Json(is_report, read), Form::Json(is_dependency, read_dependency)],
};

fn is_report(report: &Object) -> bool {
    let dependencies = report.get("dependencies");
    !report.has_any(&["bomFormat", "specVersion", "name", "reportSchema"])
        && (dependencies.is_empty_list()
            || dependencies.any_has("vulns")
            || dependencies.any_has("skip_reason"))
}

fn is_dependency(dependency: &Object) -> bool {
    dependency.has("name") && dependency.has_any(&["vulns", "skip_reason"])
}

fn read(report: &Object, collector: &mut Collector) {
    collector.objects(report.get("dependencies"), read_dependency);
}

fn read_dependency(dependency: &Object, collector: &mut Collector) {
    let about = dependency.pick(&["name", "version"]);
    if dependency.has("skip_reason") {
        collector.skipped_packages.insert(Ecosystem::PyPi.normalise(text(&about["name"])));
    }
    let package =
        Component::new(Some(Ecosystem::PyPi), text(&about["name"]), text(&about["version"]));
    collector.list(dependency.get("vulns"), |flaw| {
        let (id, title) = (text(&flaw["id"]), text(&flaw["description"]));
        let record = Record {
            fixed_in: next_fix(&package.version, texts(&flaw["fix_versions"])),
            ..Record::advisory(id, title, "", None)
        };
        [record.with_aliases(texts(&flaw["aliases"])).with_component(package.clone())]
    });
}

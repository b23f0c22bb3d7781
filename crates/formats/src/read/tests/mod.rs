mod damage;
mod dialects;
mod fixtures;
mod odd_records;
mod refusals;
mod secrets;

use super::{Imported, Record, import};

fn imported(report: impl ToString) -> Imported {
    import(report.to_string().as_bytes()).unwrap()
}

fn only_record(report: impl ToString) -> Record {
    let mut read = imported(report);
    assert_eq!((read.records.len(), &read.odd), (1, &Vec::new()));
    read.records.remove(0)
}

fn refusal(report: impl AsRef<[u8]>) -> String {
    import(report.as_ref()).unwrap_err().to_string()
}

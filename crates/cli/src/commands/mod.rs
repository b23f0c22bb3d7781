pub mod decide;
pub mod doctor;
pub mod review;
pub mod run;
pub mod scan;
pub mod verify;

pub mod decide;
pub mod doctor;
pub mod fleet;
pub mod review;
pub mod roles;
pub mod run;
pub mod scan;
pub mod verify;

//! The services that nightmend can start by itself.

pub(crate) struct BuiltIn {
    pub name: &'static str,
    pub port: u16,
    /// Any one of these shows that it is installed.
    pub programs: &'static str,
    pub script: &'static str,
}

/// The patterns that recognise them have a group for each, in this order.
pub(crate) const BUILT_IN: [BuiltIn; 4] = [
    BuiltIn {
        name: "postgres",
        port: 5432,
        programs: "initdb",
        script: include_str!("services/postgres.sh"),
    },
    BuiltIn {
        name: "mysql",
        port: 3306,
        programs: "mariadbd mysqld",
        script: include_str!("services/mysql.sh"),
    },
    BuiltIn {
        name: "redis",
        port: 6379,
        programs: "redis-server",
        script: include_str!("services/redis.sh"),
    },
    BuiltIn {
        name: "mongodb",
        port: 27017,
        programs: "mongod",
        script: include_str!("services/mongodb.sh"),
    },
];

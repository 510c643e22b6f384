//! An sccache server that shares no port, configuration or cache with any other server.

use std::env;
use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::scratch::Package;
use crate::setup::SCCACHE;
use crate::tools;

/// A running sccache server. Dropping it stops the server.
pub struct Server {
    /// The path of sccache.
    pub executable: PathBuf,
    /// The environment variables that connect a client to this server.
    pub env_vars: Vec<(&'static str, OsString)>,
}

impl Server {
    /// Starts a server in the scratch directory `name`. It stores results in Redis if
    /// `redis_endpoint` is set, and otherwise in an empty cache directory.
    pub fn new(name: &str, redis_endpoint: Option<&str>) -> Result<Self> {
        let package = Package::new(name)?;
        let mut env_vars = vec![
            ("SCCACHE_SERVER_PORT", find_free_port()?.to_string().into()),
            ("SCCACHE_CONF", package.write_file("empty.toml", "")?.into()),
            ("SCCACHE_DIR", package.get_cache_directory().into()),
        ];
        if let Some(endpoint) = redis_endpoint {
            env_vars.push(("SCCACHE_REDIS_ENDPOINT", endpoint.into()));
        }
        let server = Self { executable: SCCACHE.get_directory().join("bin/sccache"), env_vars };
        tools::run_command(server.create_client_command().arg("--start-server"))?;
        Ok(server)
    }

    /// Returns the statistics counter `name`, such as `cache_hits`, summed over all languages.
    pub fn read_counter(&self, name: &str) -> Result<u64> {
        let mut client = self.create_client_command();
        client.args(["--show-stats", "--stats-format=json"]);
        let report: Value = serde_json::from_str(&tools::capture_stdout(&mut client)?)?;

        let counter = &report["stats"][name];
        let total = match counter["counts"].as_object() {
            Some(counts_by_language) => counts_by_language.values().map(Value::as_u64).sum(),
            None => counter.as_u64(),
        };
        total.with_context(|| format!("expected sccache counter `{name}`, found {counter}"))
    }

    fn create_client_command(&self) -> Command {
        let mut client = Command::new(&self.executable);
        // The user's environment variables could select a shared cache.
        client.env_clear();
        if let Some(search_path) = env::var_os("PATH") {
            client.env("PATH", search_path);
        }
        client.envs(self.env_vars.iter().cloned());
        client
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // If this fails, the server exits after its idle timeout.
        drop(tools::capture_output(self.create_client_command().arg("--stop-server")));
    }
}

/// Returns a TCP port that is currently unused on the loopback interface.
pub fn find_free_port() -> Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    Ok(listener.local_addr()?.port())
}
